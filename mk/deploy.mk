# The files of tools/deploy. `make deploy-files` writes those that are generated, and
# `make check-deploy` is the quick check, which needs systemd and yamllint.

# Any folder will do whose bin/ has helm and, for mk/fleet.mk, Kubernetes 1.34's programs and etcd.
KUBERNETES ?= build/kubernetes
HELM := $(KUBERNETES)/bin/helm
CHART := tools/deploy/chart
CHART_METRICS := cpus_used,ipc,switch_rate,fault_rate
DEPLOY_GENERATED := tools/deploy/daemonset.yaml $(CHART)/files/*.rules.yml

$(HELM):
	micromamba create -y -q -p $(abspath $(KUBERNETES)) -c conda-forge etcd kubernetes-helm \
		$(foreach part,node server client,'kubernetes-$(part)=1.34')

.PHONY: deploy-files check-deploy
deploy-files: $(PROGRAM) $(HELM)
	for by in pod instance; do $(PROGRAM) rules -M $(CHART_METRICS) --by $$by \
		-o $(CHART)/files/$$by.rules.yml || exit; done
	$(HELM) template cgtally $(CHART) >$(BUILD)/daemonset.yaml
	sed -e '1i# Made from the chart by `make deploy-files`. Its values.yaml explains the settings.' \
		-e '1i# Name your copy of the image below. The namespace has to admit privileged pods.' \
		-e '1i# Before Kubernetes 1.30, delete the lines with recursiveReadOnly.' \
		-e '/^# Source: /d' $(BUILD)/daemonset.yaml >tools/deploy/daemonset.yaml

check-deploy: $(PROGRAM)
	@sed 's|/usr/bin/cgtally|$(abspath $(PROGRAM))|' tools/deploy/cgtally.service \
		>$(BUILD)/cgtally.service
	@# It only warns of a setting that it does not know, so any output is a failure.
	! systemd-analyze verify --man=no $(BUILD)/cgtally.service 2>&1 | grep -e cgtally -e 'not found'
	systemd-analyze security --offline=true $(BUILD)/cgtally.service | tail -n 1 \
		| grep OK
	yamllint --strict -d '{extends: default, rules: {line-length: {max: 100}}}' \
		tools/deploy/*.yaml tools/deploy/*.yml $(CHART)/*.yaml
