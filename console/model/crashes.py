"""What is kept of a job's crash. A job's output is its owner's, so of that there is only a known signature."""

from console.model.record import Object
from console.model.statuses import JobKey
from console.model.workloads import Job


class Crash(Object, frozen=True, tag="crash"):
    """The latest crash of a pod or a virtual machine on one node. The record outlives the pod, and has its name."""

    job: Job
    node: str
    resources: tuple[str, ...] = ()
    started: float = 0
    ended: float = 0
    exit_code: int = 0
    read_at: float = 0
    """When the console tried to read the pod's log, or 0 if it has not tried."""
    signature: str = ""
    """The name of the known signature in the pod's output, or "" if there is none."""
    words: str = ""
    """The words of that signature. For a virtual machine, the whole error that its hypervisor reported."""
    peer: str = ""
    """The other node whose address stands in the line with the signature."""
    device_ids: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}/{self.node}"

    @property
    def job_key(self) -> JobKey:
        return JobKey(self.job.kind, self.namespace, self.job.name)

    @property
    def suspect(self) -> str:
        """The node that the crash is evidence against."""
        return self.peer or self.node
