"""Reading the log of a crashed job's pod, of which only the signature is kept."""

from collections.abc import Sequence

from msgspec.structs import replace

from console.diagnosis.health.crashes import crash_of, crashed_container
from console.model.crashes import Crash
from console.model.workloads import Pod
from console.session import Session


async def read_crash(session: Session, pod: Pod) -> Sequence[str]:
    """Tells the session the signature of the pod's crash, and returns the log. An unreadable log raises its error."""
    if (container := crashed_container(pod)) is None:
        return ()
    lines: Sequence[str] = ()
    try:
        lines = await session.lookups.log(pod, container.name, previous=bool(container.running_since))
    finally:
        crash = crash_of(session.state, session.profiles, pod, lines, session.now())
        known = crash and session.state.get(Crash, crash.key)
        if crash and session.mode != "replay":
            # A log that has gone must not erase what was read earlier.
            session.observe(replace(known, read_at=crash.read_at) if known and not lines else crash)
    return lines
