"""Diagnosing all the leader elections together, because losses at the same moment have one cause."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from console.diagnosis.conclusions import Conclusions, Question
from console.diagnosis.elections.lock_facts import CALM, LockFacts
from console.diagnosis.elections.missing_lock import missing_locks
from console.diagnosis.health.pod_symptom import symptom_of
from console.diagnosis.now import Now
from console.model import codes
from console.model.findings import Account, Election, ElectionState, Evidence, Finding
from console.model.workloads import Deployment
from console.profiles import Profiles, like
from console.state.cluster import State
from console.text.phrases import count, listing

SAME_MOMENT = 90
LONGEST_WATCH = 150
"""The longest lease duration, in seconds, that a check waits out. OpenShift's duration is 137 s."""
_ORDER: tuple[ElectionState, ...] = ("stale", "flapping", "unknown", "healthy", "released", "abandoned")
_VERDICTS: dict[ElectionState, str] = {
    "healthy": "The leader renews the lock in time.",
    "released": "The last leader released the lock, and nobody holds it now.",
    "abandoned": "Nobody renews the lock, and no pod was found that still should.",
    "unknown": "No renewal has been seen yet, and the leader's clock may be off. One lease duration will tell.",
}
_FOR_LIFE: dict[ElectionState, str] = {
    "healthy": "This kind of lock is never renewed: it lasts until the leader's pod is deleted.",
    "released": "The leader's pod is Terminating, which frees the lock.",
}


def diagnose_elections(state: State, profiles: Profiles, now: Now) -> Conclusions:
    locks = _locks(state, profiles, now)
    active = {facts.candidates.workload for facts in locks if facts.is_renewed or facts.is_flapping} - {""}
    states = {facts: facts.judge(active) for facts in locks}
    if state.sources.any_in("syncing", ("pods", "deployments")):
        states = {facts: "unknown" if judged == "stale" else judged for facts, judged in states.items()}

    findings = _one_for_each_workload(states)
    missing = list(missing_locks(state, {facts.candidates.workload for facts in locks}, now))
    if together := _lost_together(states):
        findings |= dict.fromkeys(together, _control_plane_finding(together, states))
    return Conclusions(
        findings=tuple(dict.fromkeys((*findings.values(), *(each for each in missing if isinstance(each, Finding))))),
        questions=(*_log_questions(locks, findings, active), *(each for each in missing if isinstance(each, Question))),
        elections=_rows(states, findings, profiles),
        undecided=any(_is_undecided(facts, judged, active) for facts, judged in states.items()),
    )


def _locks(state: State, profiles: Profiles, now: Now) -> list[LockFacts]:
    namespaces = {namespace for namespace, _ in state.pods_of.groups()}
    namespaces.update(each.namespace for each in state.all(Deployment).values())
    in_order = sorted(namespaces)
    return [LockFacts(state, profiles, state.locks[title], in_order, now) for title in sorted(state.locks)]


def _log_questions(locks: list[LockFacts], findings: dict[LockFacts, Finding], active: set[str]) -> Iterator[Question]:
    for facts in locks:
        is_suspect = facts in findings or facts.crashed or _should_lead(facts, active)
        if is_suspect and (pod := facts.witness) and not (facts.log and facts.log.restarts == pod.all_restarts):
            yield Question("log", pod.key, pod.key)


def _is_undecided(facts: LockFacts, judged: ElectionState, active: set[str]) -> bool:
    if judged == "unknown":
        return facts.is_renewed is None and 0 < facts.lock.duration <= LONGEST_WATCH
    return judged == "released" and facts.awaits_a_leader(active)


def _rows(
    states: dict[LockFacts, ElectionState], findings: dict[LockFacts, Finding], profiles: Profiles
) -> tuple[Election, ...]:
    operators = [pattern for profile in profiles for pattern in profile.operators]
    rows = (_row(facts, judged, findings.get(facts), operators) for facts, judged in states.items())
    return tuple(sorted(rows, key=lambda row: (not row.finding, not row.vital, _ORDER.index(row.state))))


def _one_for_each_workload(states: dict[LockFacts, ElectionState]) -> dict[LockFacts, Finding]:
    """Returns a finding for each failing lock. The locks of one workload share a finding, as they are lost together."""
    by_owner = defaultdict[str, list[LockFacts]](list)
    for facts in (facts for facts, judged in states.items() if judged in ("stale", "flapping")):
        by_owner[_owner(facts)].append(facts)
    findings: dict[LockFacts, Finding] = {}
    for group in by_owner.values():
        lead, *others = sorted(group, key=lambda facts: states[facts] != "flapping")
        finding, titles = _finding(lead, states[lead]), [facts.lock_object.title for facts in others]
        more = f"The same holds for {listing(titles)}." if titles else ""
        findings |= dict.fromkeys(
            group, replace(finding, account=finding.account.with_note(more), objects=(*finding.objects, *titles))
        )
    return findings


def _should_lead(facts: LockFacts, active: set[str]) -> bool:
    """Whether a holder's pod holds elections but renews no lock, so that its log should be read."""
    holder = facts.candidates.holder
    return (
        holder is not None and holder.elects and facts.is_renewed is False and facts.candidates.workload not in active
    )


def _owner(facts: LockFacts) -> str:
    return (
        facts.lock_object.name
        if facts.candidates.control_plane
        else facts.candidates.workload or facts.lock_object.title
    )


def _row(facts: LockFacts, state: ElectionState, finding: Finding | None, operators: list[str]) -> Election:
    lock_object, candidates = facts.lock_object, facts.candidates
    names = (lock_object.name, candidates.workload.partition("/")[2])
    return Election(
        kind=type(lock_object).__name__,
        namespace=lock_object.namespace,
        name=lock_object.name,
        holder=facts.lock.holder,
        duration=facts.lock.duration,
        state=state,
        verdict=finding.detail if finding else _verdict(facts, state),
        renewed=facts.renewed,
        renewal_seen=facts.history.renewal_seen,
        changes=tuple(evidence.at for evidence in facts.acquisitions),
        pod=candidates.holder.key if candidates.holder else "",
        node=candidates.holder.node if candidates.holder else "",
        restarts=candidates.holder.restarts if candidates.holder else None,
        vital=candidates.control_plane or any(like(name, operators) for name in names),
        finding=finding,
        stable_since=max(facts.lock.acquired, facts.last_loss)
        if state in ("healthy", "flapping") and facts.is_renewed
        else 0,
    )


def _verdict(facts: LockFacts, state: ElectionState) -> str:
    if facts.lock.for_life:
        return _FOR_LIFE.get(state, "The lock lasts until the leader's pod is deleted, and that pod cannot be seen.")
    return _VERDICTS[state]


def _why_no_leader(facts: LockFacts) -> str:
    title, holder = facts.lock_object.title, facts.candidates.holder
    if facts.lock.for_life and holder:
        end = "is stuck Terminating" if holder.deleted else f"is not running ({holder.reason or holder.phase})"
        return f"{title} lasts for as long as the pod {holder.name} exists, and that pod {end}."
    if facts.lock.holder:
        text = f"Nobody has renewed {title} for longer than its duration of {facts.lock.duration} s."
    else:
        text = f"{title} was released, and nobody has taken it."
    by_holders_clock = facts.lapsed_by_its_own_clock and not facts.lock.written
    return f"{text} Rule out clock skew on the leader's node." if by_holders_clock else text


def _finding(facts: LockFacts, state: ElectionState) -> Finding:
    finding = _flapping(facts) if state == "flapping" else _stale(facts)
    if cause := facts.cause:
        evidence = (*finding.evidence, *(Evidence("log", facts.cause_read_at, line) for line in cause.lines))
        account = finding.account.because(Account(f"{cause.text[0].upper()}{cause.text[1:]}."))
        return replace(finding, account=account, advice=cause.advice, evidence=evidence)
    pod, container = facts.crashed or (facts.witness, None)
    if pod is None or pod.finished or (pod.ready and container is None):
        return finding
    if not (symptom := symptom_of(facts.state, facts.profiles, pod, container)).quote:
        return finding
    account = finding.account.because(symptom.account(pod.name))
    return replace(finding, account=account, advice=symptom.advice(), evidence=(*finding.evidence, *symptom.evidence))


def _about(facts: LockFacts, code: str, title: str) -> Finding:
    """Returns the fields that the stale and the flapping finding of a lock have in common."""
    return Finding(
        id=f"{code}/{_owner(facts)}",
        code=code,
        severity="warning",
        title=title,
        objects=(facts.lock_object.title, *([f"Pod {facts.witness.key}"] if facts.witness else [])),
        evidence=(*facts.acquisitions[-5:], *_crash(facts)),
        pod=facts.witness.key if facts.witness else "",
    )


def _controller(facts: LockFacts) -> str:
    return facts.lock_object.name if facts.candidates.control_plane else facts.candidates.workload.partition("/")[2]


def _flapping(facts: LockFacts) -> Finding:
    finding = _about(facts, codes.LEADER_FLAPPING, f"{_controller(facts)} keeps losing its leader election")
    title, changes = facts.lock_object.title, len(facts.acquisitions)
    if changes >= 3:
        detail = f"{title} changed hands {changes} times in ten minutes."
    else:
        detail = f"The holder of {title} keeps exiting and taking it back."
    since = min(each.at for each in finding.evidence)
    return replace(finding, account=Account(detail), advice="Read the holder's previous log.", since=since)


def _stale(facts: LockFacts) -> Finding:
    who, lock, detail = _controller(facts), facts.lock, _why_no_leader(facts)
    if facts.lock_object.name == "kube-controller-manager":
        detail += " Until the controller-manager is back, a deleted plugin pod will not be replaced."
    finding = replace(
        _about(facts, codes.LEADER_STALE, f"{who} has no leader"),
        severity="critical" if facts.candidates.control_plane else "warning",
        account=Account(detail),
        advice=f"Find out why {who} is not running, or why it hangs.",
        since=facts.renewed + lock.duration,
    )
    if lock.for_life and (holder := facts.candidates.holder):
        advice = f"Delete the pod {holder.key}, which frees the lock."
        return replace(finding, advice=advice, since=holder.failed_at or holder.deleted)
    if not lock.holder:
        return finding
    basis = "The console saw the last renewal" if facts.history.renewal_seen else "The lock's renewTime"
    renewal = Evidence("leases", facts.renewed, f"{basis}, by {lock.holder}.")
    return replace(finding, evidence=(*finding.evidence, renewal))


def _crash(facts: LockFacts) -> list[Evidence]:
    if not (facts.crashed and (ended := facts.crashed[1].last_exit)):
        return []
    pod, container = facts.crashed
    text = f"{pod.key} exited with code {ended.code} ({ended.reason}); restarts so far: {container.restarts}."
    return [Evidence("pods", ended.at, text)]


def _loss_time(facts: LockFacts, state: ElectionState) -> float:
    """Returns when the leader last lost its lock by a crash, or 0. A drain or a rollout does not count."""
    ended = facts.crashed[1].last_exit if facts.crashed else None
    if ended and ended.reason != "OOMKilled" and facts.now.before(ended.at + CALM):
        # A controller that crashes as it starts never led, and so lost nothing.
        return ended.at if ended.at - ended.started > facts.lock.duration and state != "abandoned" else 0
    if facts.candidates.control_plane and state == "stale":
        return facts.renewed
    return 0


def _lost_together(states: dict[LockFacts, ElectionState]) -> list[LockFacts]:
    losses = {facts: at for facts, state in states.items() if (at := _loss_time(facts, state))}
    best: list[LockFacts] = []
    for start in sorted(losses.values()):
        group = [facts for facts, at in losses.items() if start <= at <= start + SAME_MOMENT]
        losers = {facts.candidates.workload or facts.lock_object.name for facts in group}
        # Two operators can fail in the same minute by chance. The controller-manager and the scheduler cannot.
        enough = 2 if all(facts.candidates.control_plane for facts in group) else 3
        if len(losers) >= enough and len(group) >= len(best):
            best = group
    return best


def _control_plane_finding(group: list[LockFacts], states: dict[LockFacts, ElectionState]) -> Finding:
    all_stale = all(states[facts] == "stale" for facts in group)
    code = codes.LEADER_STALE if all_stale else codes.LEADER_FLAPPING
    singles = [_finding(facts, "stale" if states[facts] == "stale" else "flapping") for facts in group]
    down = any(states[facts] == "stale" and facts.candidates.control_plane for facts in group)
    return replace(
        singles[0],
        id=f"{code}/control-plane",
        code=code,
        severity="critical" if down else "warning",
        title="Several controllers lost their leader elections at once, which points to the API server",
        account=Account(
            f"{count(len(group), 'lock')} were lost within {SAME_MOMENT} s of each other: "
            f"{listing([facts.lock_object.key for facts in group])}. They share only the API server and its network."
        ),
        advice="Check the API server, etcd and the network at that time. Tuning any one controller will not help.",
        since=min(_loss_time(facts, states[facts]) for facts in group),
        objects=tuple(name for single in singles for name in single.objects),
        evidence=tuple(each for single in singles for each in single.evidence[-3:]),
    )
