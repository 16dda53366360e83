# The suites that run cgtally where fleets do; docs/testing.md says what each shows. They need root
# and `tools/install-deps.sh build guest package fleet`. Their roots are made once, and kept.

FLEET := $(BUILD)/fleet
RELEASE_COMMIT := e36ecc3
FLEET_KERNEL := $(BUILD)/guest/cache/kernel-amd64-6.12
FLEET_BUSYBOX := $(BUILD)/guest/cache/root-amd64

.PHONY: test-systemd test-kubelet test-chart test-prometheus image
test-release: test-systemd test-kubelet test-chart test-prometheus

$(FLEET)/docker.img:
	@tools/fleet/root.sh bookworm $@ systemd-sysv dbus dbus-user-session libpam-systemd kmod \
		apparmor docker.io podman crun uidmap busybox-static curl jq logrotate libbpf1 libjson-c5 \
		libmicrohttpd12 libncursesw6 libcap2 libzstd1 libyaml-0-2 libpfm4 libcrypt1

# Only sid has containerd 2, which can make a mount read-only with all that is below it.
$(FLEET)/kubelet.img:
	@tools/fleet/root.sh sid $@ systemd-sysv dbus kmod apparmor containerd runc curl jq iproute2 \
		libgnutls30t64 openssl

.PRECIOUS: $(FLEET)/%.tar
$(FLEET)/%.tar:
	@tools/fleet/root.sh $* $@

$(FLEET)/prometheus/usr/bin/prometheus:
	tools/debian-suite.sh setup $(FLEET)/prometheus $(shell dpkg --print-architecture) sid
	cd $(FLEET)/prometheus && apt-get -c apt.conf -qq download prometheus promtool && \
		for package in *.deb; do dpkg-deb --extract $$package . || exit; done
	touch $@

$(FLEET)/release/.built: | tables
	rm -rf $(@D) && mkdir -p $(@D)/checkout
	git archive $(RELEASE_COMMIT) | tar -x -C $(@D)/checkout
	cd $(@D)/checkout && tools/package/build.sh 0.1.0~release $(abspath $(TABLES_DIR) $(@D))
	touch $@

test-systemd: deb $(FLEET)/release/.built $(FLEET)/docker.img $(FLEET_KERNEL)/.fetched
	install -D -t $(FLEET)/packages/release $(FLEET)/release/cgtally_*.deb
	rm -rf $(FLEET)/packages/new && install -D -t $(FLEET)/packages/new $(DEB_DIR)/cgtally_*.deb
	tools/fleet/boot.sh $(FLEET)/docker.img $(FLEET_KERNEL) tests/fleet/systemd.sh $(FLEET)/packages/*

image: $(FLEET)/bookworm.tar $(FLEET_BUSYBOX)/.fetched
	tools/fleet/image.sh $(FLEET)/image $< $(FLEET_BUSYBOX)/bin/busybox

# The DaemonSet's pod by itself, with these values.
static_pod = $(HELM) template cgtally tools/deploy/chart $(1) | yq '.spec.template + \
	{apiVersion: "v1", kind: "Pod"} | .metadata.name = "cgtally"'

test-kubelet: image portable $(FLEET)/kubelet.img $(FLEET_KERNEL)/.fetched $(HELM)
	$(call static_pod,--set 'containerLabels={team}') >$(FLEET)/pod.json
	$(call static_pod,--set-json 'runtimeDirs=[]' --set sysAdmin=false) >$(FLEET)/least-pod.json
	tools/fleet/boot.sh $(FLEET)/kubelet.img $(FLEET_KERNEL) tests/fleet/kubelet.sh \
		$(FLEET)/*pod.json $(FLEET)/image/*.tar \
		$(addprefix $(KUBERNETES)/bin/,kubelet kube-apiserver etcd) \
		$(BUILD)/portable/cgtally tools/deploy/cgtally.service tools/deploy/service.json

FLEET_PATH = PATH="$(abspath $(KUBERNETES)/bin):$(abspath $(FLEET)/prometheus/usr/bin):$$PATH"

test-chart: deploy-files
	git diff --exit-code $(DEPLOY_GENERATED)
	$(FLEET_PATH) RELEASE_COMMIT=$(RELEASE_COMMIT) tests/fleet/apiserver.sh $(PROGRAM)

test-prometheus: $(PROGRAM) $(BUILD)/tests/programs/workload $(HELM) \
		$(FLEET)/prometheus/usr/bin/prometheus
	$(FLEET_PATH) tests/fleet/prometheus.sh $(BUILD)
