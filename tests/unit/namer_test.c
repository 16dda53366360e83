#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "cgroup/identity.h"
#include "cgroup/namer.h"
#include "support/scratch.h"

#define ID         "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define SHORT_ID   "0123456789ab"
#define UID        "1b4e28ba-2fa1-11d2-883f-0016d3cca427"
#define IN_POD     "kubepods/pod" UID "/"
#define DOCKER     "var/lib/docker/containers/" ID "/config.v2.json"
#define CONTAINERD "containerd/io.containerd.runtime.v2.task/k8s.io/" ID "/config.json"
#define TASKS      "containerd/io.containerd.runtime.v2.task/"
#define ROOTLESS   "user.slice/user@1000.service/"
#define START_NS   (100 * NS_PER_SECOND)

static const char docker_config[] =
    "{\"Driver\":{\"Name\":\"no\"},\"Name\":\"/web\",\"Image\":\"sha256:1\","
    "\"Config\":{\"Image\":\"nginx:1.27\",\"Env\":[\"KEY=secret\"]}}";
static const char podman_list[] = "[{\"id\":\"other\",\"names\":[\"no\"]},7,{\"id\":\"" ID "\","
                                  "\"names\":[\"web\"],\"image\":\"1\","
                                  "\"metadata\":\"{\\\"image-name\\\":\\\"nginx:1.27\\\"}\"}]";

static struct cgroup_tree tree;
static struct cgroup_namer *namer;
static const char *warnings = "";

static void keep_warning(void *context, enum log_level level, const char *text)
{
    (void)context;
    cr_assert_eq(level, LOG_LEVEL_WARNING);
    warnings = textf("%s%s\n", warnings, text);
}

static const struct log warning_log = {.write = keep_warning};

static void set_up(void)
{
    namer = cgroup_namer_new(
        &(struct naming_options){.host_root = scratch_folder(), .log = &warning_log});
    cgroup_tree_add(&tree, NULL, 1, "", 0);
}

static void tear_down(void)
{
    cgroup_namer_free(namer);
    cgroup_tree_free(&tree);
}

TestSuite(namer, .init = set_up, .fini = tear_down);

static struct cgroup *appear(const char *path)
{
    struct cgroup *at = tree.root;

    for (char *rest = keep(strdup(path)); rest;) {
        at = cgroup_tree_add(&tree, at, tree.by_id.count + 1, strsep(&rest, "/"), START_NS);
        cr_assert_eq(cgroup_namer_visit(namer, &tree, at, START_NS), 0);
    }
    return at;
}

/* All of its fields from the name to the namespace, with | between. */
static const char *names_of(const struct cgroup *cgroup)
{
    const char *text = "";

    for (size_t i = FIELD_NAME; i <= FIELD_NAMESPACE; i++)
        text = textf("%s%s%s", text, i > FIELD_NAME ? "|" : "", cgroup->identity->fields[i] ?: "");
    return text;
}

Test(namer, docker)
{
    scratch_write(DOCKER, docker_config);
    cr_assert_str_eq(names_of(appear("docker/" ID)), "web|nginx:1.27|||");
    cr_assert_eq(cgroup_namer_deadline(namer), TIME_NEVER);
}

Test(namer, docker_with_a_root_of_its_own)
{
    scratch_write("etc/docker/daemon.json", "{\"data-root\": \"/srv/docker\"}");
    scratch_write("srv/docker/containers/" ID "/config.v2.json", docker_config);
    cr_assert_str_eq(names_of(appear("docker/" ID)), "web|nginx:1.27|||");
}

Test(namer, an_absolute_link_stays_below_the_host_root)
{
    scratch_write("data/containers/" ID "/config.v2.json", docker_config);
    scratch_write("var/lib/other", "");
    cr_assert_eq(symlink("/data", scratch_path("var/lib/docker")), 0);
    cr_assert_str_eq(names_of(appear("docker/" ID)), "web|nginx:1.27|||");
}

Test(namer, podman_with_any_driver_and_store)
{
    scratch_write("etc/containers/storage.conf",
                  "[storage]\r\n# graphroot = \"/no\"\r\ngraphroot=\"/srv/store\"\r\n");
    scratch_write("srv/store/vfs-containers/volatile-containers.json", podman_list);
    cr_assert_str_eq(names_of(appear("libpod_parent/libpod-" ID)), "web|nginx:1.27|||");
}

Test(namer, a_users_store_names_only_that_users_containers)
{
    scratch_write("etc/passwd", "root:x:0:0::/root:/bin/sh\nu:x:1000:1000::/home/u:/bin/sh\n");
    scratch_write("home/u/.local/share/containers/storage/overlay-containers/containers.json",
                  podman_list);
    cr_assert_str_eq(names_of(appear(ROOTLESS "libpod-" ID ".scope")), "web|nginx:1.27|||");
    cr_assert_str_eq(names_of(appear("machine.slice/libpod-" ID ".scope")), SHORT_ID "||||");
}

Test(namer, links_in_a_home_are_not_followed)
{
    scratch_write("etc/passwd", "u:x:1000:1000::/home/u:/bin/sh\n");
    scratch_write("home/u/.local/share/real/containers/" ID "/config.v2.json", docker_config);
    cr_assert_eq(symlink("real", scratch_path("home/u/.local/share/docker")), 0);
    cr_assert_str_eq(names_of(appear(ROOTLESS "docker-" ID ".scope")), SHORT_ID "||||");
}

Test(namer, containerd_names_the_pod_too)
{
    scratch_write("run/k3s/" CONTAINERD,
                  "{\"annotations\":{\"io.kubernetes.cri.container-name\":\"app\","
                  "\"io.kubernetes.cri.image-name\":\"app:2\","
                  "\"io.kubernetes.cri.sandbox-name\":\"web-0\","
                  "\"io.kubernetes.cri.sandbox-namespace\":\"shop\"}}");

    const struct cgroup *container = appear(IN_POD ID);

    cr_assert_str_eq(names_of(container), "shop/web-0/app|app:2|app|web-0|shop");
    cr_assert_str_eq(container->identity->fields[FIELD_RUNTIME], "containerd");
    cr_assert_str_eq(names_of(container->parent), "shop/web-0|||web-0|shop");
}

Test(namer, a_sandbox_is_the_container_pod)
{
    scratch_write("run/" CONTAINERD,
                  "{\"annotations\":{\"io.kubernetes.cri.container-type\":\"sandbox\","
                  "\"io.kubernetes.cri.sandbox-name\":\"web-0\","
                  "\"io.kubernetes.cri.sandbox-namespace\":\"shop\"}}");
    cr_assert_str_eq(names_of(appear(IN_POD ID)), "shop/web-0/POD||POD|web-0|shop");
}

Test(namer, crio)
{
    scratch_write(
        "run/containers/storage/overlay-containers/" ID "/userdata/config.json",
        "{\"annotations\":{\"io.kubernetes.container.name\":\"app\","
        "\"io.kubernetes.pod.name\":\"web-0\",\"io.kubernetes.pod.namespace\":\"shop\"}}");
    cr_assert_str_eq(names_of(appear(IN_POD "crio-" ID)), "shop/web-0/app||app|web-0|shop");
}

Test(namer, the_kubelets_log_names_even_when_cut)
{
    scratch_write("var/log/containers/web-0_shop_side-car-0123456789abcdef0123.log", "");
    cr_assert_str_eq(names_of(appear(IN_POD ID)), "shop/web-0/side-car||side-car|web-0|shop");
}

Test(namer, the_pods_logs_give_what_they_can)
{
    scratch_write("var/log/pods/shop_web-0_" UID "/app", "");
    cr_assert_str_eq(names_of(appear(IN_POD ID)), SHORT_ID "|||web-0|shop");
    cr_assert_neq(cgroup_namer_deadline(namer), TIME_NEVER);
}

Test(namer, a_name_that_is_written_late_is_found)
{
    scratch_write(DOCKER, "{\"Name\":\"/we");

    const struct cgroup *container = appear("docker/" ID);

    cr_assert_str_eq(names_of(container), SHORT_ID "||||");
    cr_assert_leq(cgroup_namer_deadline(namer), START_NS + 20 * NS_PER_MS);
    cr_assert_eq(cgroup_namer_retry(namer, &tree, cgroup_namer_deadline(namer)), 0);
    scratch_write(DOCKER, docker_config);
    cgroup_tree_settle(&tree);
    cr_assert_eq(cgroup_namer_retry(namer, &tree, cgroup_namer_deadline(namer)), 0);
    cr_assert_str_eq(names_of(container), "web|nginx:1.27|||");
    cr_assert(container->changed);
    cr_assert_eq(cgroup_namer_deadline(namer), TIME_NEVER);
}

Test(namer, it_gives_up_in_the_end_and_changes_nothing_meanwhile)
{
    appear("docker/" ID);
    cgroup_tree_settle(&tree);
    for (size_t looks = 0; cgroup_namer_deadline(namer) != TIME_NEVER; looks++) {
        cr_assert_lt(looks, 20);
        cr_assert_eq(cgroup_namer_retry(namer, &tree, cgroup_namer_deadline(namer)), 0);
    }
    cr_assert_eq(tree.changes.count, 0);
}

Test(namer, a_cgroup_that_is_gone_is_forgotten)
{
    cgroup_tree_retire(&tree, appear("docker/" ID));
    cgroup_tree_settle(&tree);
    cr_assert_eq(cgroup_namer_retry(namer, &tree, cgroup_namer_deadline(namer)), 0);
    cr_assert_eq(cgroup_namer_deadline(namer), TIME_NEVER);
}

Test(namer, odd_files_give_no_name, .timeout = 20)
{
    static const char *const texts[] = {"", "null", "[]", "{\"Name\":7}", "{\"Name\":\"/\"}"};

    for (size_t i = 0; i < LENGTH_OF(texts); i++) {
        scratch_write(DOCKER, texts[i]);
        cr_assert_str_eq(names_of(appear("docker/" ID)), SHORT_ID "||||");
    }
    cr_assert_eq(truncate(scratch_write(DOCKER, docker_config), 1 << 30), 0);
    cr_assert_str_eq(names_of(appear("docker/" ID)), SHORT_ID "||||");
    cr_assert_eq(unlink(scratch_path(DOCKER)), 0);
    cr_assert_eq(mkfifo(scratch_path(DOCKER), 0600), 0);
    cr_assert_str_eq(names_of(appear("docker/" ID)), SHORT_ID "||||");
}

Test(namer, a_cgroup_below_a_unit_is_no_unit)
{
    const struct cgroup *worker = appear("system.slice/web.service/workers");

    cr_assert_null(worker->identity);
}

Test(namer, an_id_under_any_parent_is_a_container_once_a_runtime_confirms_it)
{
    const struct cgroup *early = appear("actions_job/" ID);

    cr_assert_null(early->identity);
    scratch_write(DOCKER, docker_config);
    cr_assert_eq(cgroup_namer_retry(namer, &tree, cgroup_namer_deadline(namer)), 0);

    const struct cgroup *const found[] = {
        early,
        appear("ecs/0f9e8d7c/" ID),
        appear("ecstasks.slice/ecstasks-0f9e8d7c.slice/docker-" ID ".scope"),
        appear("kubepods/pod" UID "/kata_" ID),
        appear("any.slice/unheard-of-" ID ".scope"),
    };

    for (size_t i = 0; i < LENGTH_OF(found); i++) {
        cr_assert(cgroup_is_container(found[i]), "%s", found[i]->path);
        cr_assert_str_eq(names_of(found[i]), "web|nginx:1.27|||");
        cr_assert_str_eq(found[i]->identity->fields[FIELD_RUNTIME], "docker");
    }
}

static struct cgroup *end(struct cgroup *cgroup)
{
    cgroup_tree_mark_dead(&tree, cgroup, START_NS);
    cr_assert_eq(cgroup_namer_visit_dead(namer, &tree, cgroup, START_NS), 0);
    return cgroup;
}

Test(namer, an_id_that_ends_unconfirmed_is_a_container_unless_one_holds_it)
{
    const struct cgroup *job = end(appear("actions_job/" ID));

    cr_assert_eq(cgroup_namer_retry(namer, &tree, cgroup_namer_deadline(namer)), 0);
    cr_assert(cgroup_is_container(job));
    cr_assert_str_eq(names_of(job), SHORT_ID "||||");
    cr_assert_null(job->identity->fields[FIELD_RUNTIME]);
    cr_assert_null(end(job->parent)->identity);
    cr_assert_null(end(appear("lxc.payload.ci/jobs/" ID))->identity);
    cr_assert_str_empty(warnings);
}

Test(namer, an_id_that_has_held_a_container_ends_with_a_warning)
{
    struct cgroup *inner = end(appear("libpod_parent/" ID "/libpod-" ID)), *pod = inner->parent;

    cgroup_tree_retire(&tree, inner);
    cgroup_tree_settle(&tree);
    end(pod);
    cr_assert_eq(cgroup_namer_retry(namer, &tree, cgroup_namer_deadline(namer)), 0);
    cr_assert_null(pod->identity);
    assert_contains(warnings, "/libpod_parent/" ID " has ended");
}

Test(namer, docker_with_remapped_users)
{
    scratch_write("var/lib/docker/100000.100000/containers/" ID "/config.v2.json", docker_config);
    cr_assert_str_eq(names_of(appear("docker/" ID)), "web|nginx:1.27|||");
}

Test(namer, docker_with_a_root_on_its_command_line)
{
    scratch_write("run/" TASKS "moby/" ID "/config.json",
                  "{\"mounts\":[{\"source\":\"proc\"},{\"source\":\"/d/containers/" ID
                  "/hosts\"}]}");
    scratch_write("d/containers/" ID "/config.v2.json", docker_config);
    cr_assert_str_eq(names_of(appear("docker/" ID)), "web|nginx:1.27|||");
}

Test(namer, each_distributions_containerd)
{
    static const char *const states[] = {"run/k3s/", "run/k0s/", "var/snap/microk8s/common/run/",
                                         "srv/"};

    scratch_write("etc/containerd/config.toml", "version = 2\r\nstate = '/srv/containerd'\r\n");
    for (size_t i = 0; i < LENGTH_OF(states); i++) {
        const char *file = scratch_write(
            textf("%s" CONTAINERD, states[i]),
            textf("{\"annotations\":{\"io.kubernetes.cri.image-name\":\"v%zu\"}}", i));
        struct cgroup *container = appear("k8s.io/" ID);

        cr_assert_eq(cgroup_namer_visit(namer, &tree, container, START_NS * (i + 2)), 0);
        cr_assert_str_eq(names_of(container), textf(SHORT_ID "|v%zu|||", i));
        cr_assert_eq(unlink(file), 0);
    }
}

Test(namer, nerdctl)
{
    scratch_write("run/" TASKS "default/" ID "/config.json",
                  "{\"annotations\":{\"nerdctl/name\":\"web\"}}");
    cr_assert_str_eq(names_of(appear("system.slice/nerdctl-" ID ".scope")), "web||||");
    cr_assert_str_eq(names_of(appear("default/" ID)), "web||||");
}

Test(namer, a_task_of_any_name_has_to_run_in_that_cgroup)
{
    scratch_write("run/" TASKS "default/web/config.json",
                  "{\"linux\":{\"cgroupsPath\":\"/default/web\"}}");
    scratch_write("run/" TASKS "default/my-db/config.json",
                  "{\"linux\":{\"cgroupsPath\":\"system.slice:my-ctr:my-db\"}}");
    cr_assert(cgroup_is_container(appear("default/web")));
    cr_assert_str_eq(names_of(appear("system.slice/my-ctr-my-db.scope")), "my-db||||");
    cr_assert_null(appear("batch/web")->identity);
    cr_assert_eq(cgroup_namer_deadline(namer), TIME_NEVER);
}

Test(namer, a_task_of_any_name_in_the_kubelets_namespace)
{
    scratch_write("run/" TASKS "k8s.io/debug/config.json",
                  "{\"linux\":{\"cgroupsPath\":\"/k8s.io/debug\"}}");
    cr_assert(cgroup_is_container(appear("k8s.io/debug")));
}

Test(namer, only_the_chosen_labels_are_kept)
{
    static const char *const lists[] = {"team,app.*"};

    cgroup_namer_free(namer);
    namer =
        cgroup_namer_new(&(struct naming_options){scratch_folder(), lists, 1, "label:tier", NULL});
    scratch_write(DOCKER, "{\"Name\":\"/web\",\"Config\":{\"Labels\":{\"tier\":\"1\",\"key\":\"k\","
                          "\"team\":\"a\\tb\\nc\",\"app.name\":\"shop\",\"app.none\":\"\"}}}");
    cr_assert_str_eq(appear("docker/" ID)->identity->fields[FIELD_LABELS],
                     "app.name\tshop\nteam\ta b c\ntier\t1\n");
}

Test(namer, a_host_root_that_is_no_folder_gets_a_warning)
{
    cr_assert_str_empty(warnings);
    cgroup_namer_free(cgroup_namer_new(
        &(struct naming_options){.host_root = scratch_path("none"), .log = &warning_log}));
    assert_contains(warnings, "No such file");
    cgroup_namer_free(cgroup_namer_new(
        &(struct naming_options){.host_root = scratch_write("file", ""), .log = &warning_log}));
    assert_contains(warnings, "Not a directory");
}

Test(namer, it_tells_where_it_looked)
{
    const struct cgroup *container = appear("batch/" ID);
    struct buffer places = {0};

    scratch_write(DOCKER, "{");
    cr_assert_eq(cgroup_namer_explain(namer, container, &places), 1);
    cr_assert(strstr(places.bytes, textf("%s: not JSON\n", scratch_path(DOCKER))), "%s",
              places.bytes);
    cr_assert(strstr(places.bytes, "/run/k3s/containerd/"));
    scratch_write(DOCKER, docker_config);
    cr_assert_eq(cgroup_namer_explain(namer, container, NULL), 0);
    cr_assert_eq(cgroup_namer_explain(namer, container->parent, NULL), 0);
    buffer_free(&places);
}

static const char *group_of(const char *by, const char *path)
{
    struct grouping grouping;
    struct buffer name = {0};
    struct error err;

    cr_assert_eq(grouping_parse(&grouping, by, &err), 0);
    return grouping_key(&grouping, appear(path)->identity, &name) ? keep(name.bytes) : "";
}

Test(namer, groups_have_the_names_that_people_know)
{
    scratch_write(DOCKER, docker_config);
    cr_assert_str_eq(group_of("unit", "system.slice/docker-" ID ".scope"), "web");
    cr_assert_str_eq(group_of("unit", "system.slice/ci.service/" ID), "ci.service");
    cr_assert_str_eq(group_of("unit", "slurmstepd.scope/job_7"), "job_7");
    cr_assert_str_eq(group_of("job", "slurmstepd.scope/job_7"), "job_7");
    cr_assert_str_eq(group_of("Machine", "machine/qemu-3-db.libvirt-qemu"), "db");
    cr_assert_str_eq(group_of("machine", "docker/" ID), "");
}
