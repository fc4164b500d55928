"""From a job's name to its cause."""

from console.model.workloads import Pod
from console.sources.demo import objects
from tests.demo_nodes import VM_1, VM_2
from tests.world import KVM, record_of


async def test_a_jobs_name_leads_to_its_cause_from_the_first_screen(demo):
    async with demo("pending") as user:
        await user.sees("6 Workloads 7")
        await user.press("slash", *"protein", "enter")
        await user.sees("JobSet research/protein-fold", "8 are free, and at most 2 on any one")
        assert "sweep-42" not in user.text
        await user.press("enter", "d")
        await user.sees("Pod research/protein-fold-0", "batch")


async def test_a_running_pod_is_found_by_its_name_and_evicted_with_its_job_named(demo):
    async with demo() as user:
        pod = next(key for key in user.session.state.all(Pod) if key.startswith("research/"))
        await user.press("6", "slash", *pod, "enter", "enter", "slash", *pod[-5:], "enter", "E")
        await user.sees("Takes 1 of the 12 pods of StatefulSet research/trainer (24 devices on 4 nodes)")
        await user.confirms()
        await user.sees(f"Evict {pod} verified")
        assert sum(key.startswith("research/") for key in user.session.state.all(Pod)) == 11


async def test_the_team_is_the_label_that_the_user_names(demo):
    async with demo("pending") as user:
        user.app.screen_context.team_label = "ray.io/cluster"
        await user.press("6")
        await user.sees("RayCluster batch detector")


async def test_a_restart_of_virt_handler_says_whether_a_migration_is_in_flight(demo):
    async with demo() as user:
        await user.press("R")
        await user.sees("No live migration is in flight")
        await user.press("escape")
        for node in (VM_1, VM_2):
            pod = objects.pod(f"vms/fedora-on-{node}", node, 1, objects.workload_spec({KVM: 1}))
            pod["metadata"] |= {
                "labels": {"kubevirt.io": "virt-launcher"},
                "annotations": {"kubevirt.io/domain": "fedora"},
            }
            user.session.observe(record_of(pod))
        await user.press("R")
        await user.sees("A live migration is in flight", "VMI vms/fedora")


async def test_a_filter_that_is_typed_all_at_once_runs_no_command(demo):
    async with demo("pending") as user:
        await user.sees("6 Workloads 7")
        user.types_ahead("slash", *"detector", "enter")
        await user.sees("RayCluster vision/detector", "NVIDIA-H200")


async def test_a_filter_typed_straight_after_a_screens_key_goes_to_that_screen(demo):
    async with demo("pending") as user:
        await user.sees("ALLOC")
        user.types_ahead("6", "slash", *"detector")
        await user.sees("RayCluster vision/detector", "NVIDIA-H200")
