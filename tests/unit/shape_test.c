#include "cgroup/names/internal.h"
#include "support/harness.h"

#define ID      "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER   "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define UID     "1b4e28ba-2fa1-11d2-883f-0016d3cca427"
#define UID_    "1b4e28ba_2fa1_11d2_883f_0016d3cca427"
#define STATIC  "d41d8cd98f00b204e9800998ecf8427e"
#define POD     "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" UID_ ".slice"
#define MANAGER "/user.slice/user-1000.slice/user@1000.service"

static struct cgroup_shape recognised(const char *path, enum identity_kind kind)
{
    struct cgroup_shape shape;

    cgroup_shape_read(&shape, path);
    cr_assert_eq(shape.kind, kind, "%s", path);
    return shape;
}

Test(shape, containers_with_an_id)
{
    static const struct {
        const char *path, *runtime, *pod, *unit;
    } cases[] = {
        {"/system.slice/docker-" ID ".scope", "docker", "", "docker-" ID ".scope"},
        {"/docker/" ID, "docker", "", ""},
        {MANAGER "/user.slice/docker-" ID ".scope", "docker", "", "docker-" ID ".scope"},
        {"/machine.slice/libpod-" ID ".scope", "podman", "", "libpod-" ID ".scope"},
        {"/libpod_parent/libpod-" ID, "podman", "", ""},
        {"/system.slice/web.service/libpod-payload-" ID, "podman", "", "web.service"},
        {POD "/cri-containerd-" ID ".scope", "containerd", UID, "cri-containerd-" ID ".scope"},
        {POD "/crio-" ID ".scope", "cri-o", UID, "crio-" ID ".scope"},
        {POD "/docker-" ID ".scope", "docker", UID, "docker-" ID ".scope"},
        {"/kubepods/besteffort/pod" UID "/" ID, "kubelet", UID, ""},
        {"/kubepods/pod" STATIC "/crio-" ID, "cri-o", STATIC, ""},
        {"/system.slice/containerd.service/kubepods-burstable-pod" UID_ ".slice:cri-containerd:" ID,
         "containerd", UID, "containerd.service"},
        {"/docker/" OTHER "/kubepods/pod" UID "/" ID, "kubelet", UID, ""},
    };

    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        const struct cgroup_shape shape = recognised(cases[i].path, IDENTITY_CONTAINER);

        cr_assert_str_eq(shape.container_id, ID, "%s", cases[i].path);
        cr_assert_str_eq(container_runtime_name(shape.runtime), cases[i].runtime);
        cr_assert_str_eq(shape.pod_uid, cases[i].pod, "%s", cases[i].path);
        cr_assert_str_eq(shape.unit, cases[i].unit, "%s", cases[i].path);
    }
}

Test(shape, containers_named_by_their_path)
{
    static const char *const cases[][2] = {
        {"/lxc.payload.web-1", "lxc"},
        {"/lxc.payload/web-1", "lxc"},
        {"/lxc/web-1", "lxc"},
        {"/machine.slice/machine-web\\x2d1.scope/payload", "nspawn"},
        {"/machine.slice/systemd-nspawn@web\\x2d1.service/payload", "nspawn"},
    };

    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        const struct cgroup_shape shape = recognised(cases[i][0], IDENTITY_CONTAINER);

        cr_assert_str_eq(shape.name, "web-1");
        cr_assert_str_eq(container_runtime_name(shape.runtime), cases[i][1]);
    }
}

Test(shape, pods)
{
    cr_assert_str_eq(recognised(POD, IDENTITY_POD).pod_uid, UID);
    cr_assert_str_eq(
        recognised("/kubepods.slice/kubepods-pod" STATIC ".slice", IDENTITY_POD).pod_uid, STATIC);
    recognised("/kubelet.slice/kubelet-kubepods-besteffort-pod" UID_ ".slice", IDENTITY_POD);
    recognised("/kubepods/burstable/pod" UID, IDENTITY_POD);
}

Test(shape, jobs_machines_and_tasks)
{
    static const struct {
        const char *path;
        enum identity_kind kind;
        const char *runtime, *name;
    } cases[] = {
        {"/system.slice/slurmstepd.scope/job_42", IDENTITY_JOB, "slurm", "job_42"},
        {"/system.slice/n1_slurmstepd.scope/job_42", IDENTITY_JOB, "slurm", "job_42"},
        {"/system.slice/slurmstepd.scope/sEKNKTV3WPV500", IDENTITY_JOB, "slurm", "sEKNKTV3WPV500"},
        {"/slurm/uid_1000/job_42", IDENTITY_JOB, "slurm", "job_42"},
        {"/machine.slice/machine-qemu\\x2d12\\x2ddb\\x2d1.scope", IDENTITY_MACHINE, "libvirt",
         "db-1"},
        {"/machine/qemu-3-db.libvirt-qemu", IDENTITY_MACHINE, "libvirt", "db"},
        {"/machine.slice/machine-lxc\\x2d991\\x2dweb.scope", IDENTITY_CONTAINER, "libvirt", "web"},
        {"/nomad.slice/share.slice/" UID ".web.scope", IDENTITY_CONTAINER, "nomad", "web-" UID},
        {"/nomad/" UID ".web", IDENTITY_CONTAINER, "nomad", "web-" UID},
        {"/ecs/" STATIC "/" STATIC "-265927825", IDENTITY_CONTAINER, "ecs", STATIC "-265927825"},
    };

    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        const struct cgroup_shape shape = recognised(cases[i].path, cases[i].kind);

        cr_assert_str_eq(container_runtime_name(shape.runtime), cases[i].runtime);
        cr_assert_str_eq(shape.name, cases[i].name);
    }
}

Test(shape, monitors_are_only_units)
{
    recognised("/machine.slice/libpod-conmon-" ID ".scope", IDENTITY_UNIT);
    recognised(POD "/crio-conmon-" ID ".scope", IDENTITY_UNIT);
    recognised("/machine.slice/machine-web.scope", IDENTITY_UNIT);
    cr_assert_str_eq(recognised("/system.slice/_cpu.service", IDENTITY_UNIT).unit, "cpu.service");
}

Test(shape, other_paths_have_no_identity)
{
    static const char *const paths[] = {
        "/",
        "",
        "/system.slice",
        "/docker",
        "/docker/buildkit",
        "/docker/a" ID,
        "/batch/" ID,
        "/batch/pod" UID,
        "/kubepods/pod" UID "/crio-conmon-" ID,
        "/machine.slice/libpod-" ID ".scope/container",
        "/machine.slice/machine-web.scope/supervisor",
        "/system.slice/web.service/payload",
        "/lxc.monitor.web",
        "/lxc.monitor/web",
        "/lxc.payload",
        "/lxc.payload.",
        "/lxc/web/child",
        "/.service",
        "/batch/job_42",
        "/system.slice/slurmstepd.scope/system",
        "/system.slice/slurmstepd.scope/job_42/step_0",
        "/ecs/" STATIC,
        "/batch/" UID ".web",
    };

    for (size_t i = 0; i < LENGTH_OF(paths); i++)
        recognised(paths[i], 0);
}

Test(shape, a_rootless_container_has_its_user)
{
    const struct cgroup_shape shape =
        recognised(MANAGER "/user.slice/libpod-" ID ".scope", IDENTITY_CONTAINER);

    cr_assert(shape.rootless);
    cr_assert_eq(shape.user, 1000);
    cr_assert_not(recognised("/docker/" ID, IDENTITY_CONTAINER).rootless);
}
