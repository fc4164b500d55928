"""Whether the controller-manager and the scheduler are at work. Without either, a deleted pod is not replaced."""

from typing import Literal

from console.diagnosis.elections.candidates import is_control_plane
from console.model.locks import Lease
from console.session import Session

PATIENCE = 5.0
"""How many seconds to wait for a new renewal. A control plane's Lease is usually renewed every 2 s."""

Verdict = Literal["renewing", "halted", "undecided"]
_WORST_FIRST: tuple[Verdict, ...] = ("halted", "undecided", "renewing")


async def halted_parts(session: Session, *, since: float) -> tuple[str, ...] | None:
    """Returns the control plane's components that are not renewing their Leases, or None if the Leases cannot be seen.

    A fresh time in a Lease is not enough, as its holder may have died a moment ago. So this waits to see a renewal that
    is later than `since`.
    """
    sources = session.state.sources

    def blind() -> bool:
        return sources.get("leases").state != "live" or not sources.covers("leases", "kube-system")

    def verdicts() -> dict[str, Verdict]:
        """The best verdict among each component's Leases, as OpenShift's bootstrap leaves a dead Lease behind."""
        leases = [lease for lease in session.state.all(Lease).values() if lease.lock and is_control_plane(lease)]
        each = [(lease.name, _verdict(session, lease, since)) for lease in leases]
        return dict(sorted(each, key=lambda pair: _WORST_FIRST.index(pair[1])))

    await session.until(lambda: blind() or "undecided" not in verdicts().values())
    return None if blind() else tuple(sorted(name for name, verdict in verdicts().items() if verdict == "halted"))


def _verdict(session: Session, lease: Lease, since: float) -> Verdict:
    assert lease.lock
    state, now = session.state, session.now()
    history, duration = state.seen.locks[lease.title], lease.lock.duration
    if lease.lock.holder and history.renewal_seen:
        on_time = now - history.since < duration / 5
        if history.since > since or (on_time and now - since > PATIENCE):
            return "renewing"
    # Silence counts only for as long as we were listening.
    quiet = now - max(history.since, state.sources.get("leases").since)
    return "halted" if quiet > max(duration, PATIENCE) else "undecided"
