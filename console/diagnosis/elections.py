"""Diagnosing all the leader elections together, because losses at the same moment have one cause."""

from msgspec.structs import replace

from console.diagnosis.conclusions import Conclusions, Question
from console.diagnosis.contest import CALM, Contest
from console.diagnosis.now import Now
from console.model.findings import Election, ElectionState, Evidence, Finding
from console.model.workloads import Deployment
from console.profiles import Profiles, like
from console.state.cluster import State
from console.text import count, listing

SAME_MOMENT = 90
LONGEST_WATCH = 150
"""The longest duration that is worth waiting out. OpenShift's is 137 s."""
_ORDER: tuple[ElectionState, ...] = ("stale", "flapping", "unknown", "healthy", "released", "abandoned")
_VERDICTS: dict[ElectionState, str] = {
    "healthy": "Its holder renews it in time.",
    "released": "Its holder gave it up cleanly.",
    "abandoned": "Nobody renews it, and no pod or Deployment was found that should.",
    "unknown": "No renewal has been seen, and its holder's clock may be off. Watching it for one duration will tell.",
}


def diagnose_elections(state: State, profiles: Profiles, now: Now) -> Conclusions:
    namespaces = sorted(
        {key[0] for key in state.pods_of.groups()} | {d.namespace for d in state.all(Deployment).values()}
    )
    contests = [Contest(state, state.locks[title], namespaces, now) for title in sorted(state.locks)]
    active = {contest.candidates.workload for contest in contests if contest.is_renewed or contest.is_flapping} - {""}
    states = {contest: contest.judge(active) for contest in contests}
    if state.sources.any_in("syncing", ("pods", "deployments")):
        states = {contest: "unknown" if judged == "stale" else judged for contest, judged in states.items()}

    findings = {contest: _finding(contest, judged) for contest, judged in states.items() if judged in _ORDER[:2]}
    if together := _lost_together(states):
        findings |= dict.fromkeys(together, _control_plane_finding(together, states))
    operators = [pattern for profile in profiles for pattern in profile.operators]
    rows = [_row(contest, judged, findings.get(contest), operators) for contest, judged in states.items()]
    return Conclusions(
        findings=tuple(dict.fromkeys(findings.values())),
        questions=tuple(
            Question("log", pod.key, pod.key)
            for contest in contests
            if contest in findings or contest.crashed
            if (pod := contest.witness) and not (contest.log and contest.log.restarts == pod.restarts)
        ),
        elections=tuple(sorted(rows, key=lambda row: (not row.finding, not row.vital, _ORDER.index(row.state)))),
        undecided=any(
            judged == "unknown" and contest.is_renewed is None and contest.lock.duration <= LONGEST_WATCH
            for contest, judged in states.items()
        ),
    )


def _row(contest: Contest, state: ElectionState, finding: Finding | None, operators: list[str]) -> Election:
    subject, candidates = contest.subject, contest.candidates
    names = (subject.name, candidates.workload.partition("/")[2])
    return Election(
        kind=type(subject).__name__,
        namespace=subject.namespace,
        name=subject.name,
        holder=contest.lock.holder,
        duration=contest.lock.duration,
        state=state,
        verdict=finding.detail if finding else _VERDICTS[state],
        renewed=contest.renewed,
        renewal_seen=contest.history.renewal_seen,
        changes=tuple(evidence.at for evidence in contest.acquisitions),
        pod=candidates.holder.key if candidates.holder else "",
        node=candidates.holder.node if candidates.holder else "",
        restarts=candidates.holder.restarts if candidates.holder else None,
        vital=candidates.control_plane or any(like(name, operators) for name in names),
        finding=finding,
    )


def _finding(contest: Contest, state: ElectionState) -> Finding:
    subject, cause, candidates = contest.subject, contest.cause, contest.candidates
    who = candidates.workload.partition("/")[2] if not candidates.control_plane else subject.name
    evidence = [*contest.acquisitions[-5:], *_crash(contest)]
    if state == "flapping":
        changes = len(contest.acquisitions)
        summary = f"{who} keeps losing its leader election"
        detail = (
            f"{subject.title} changed hands {changes} times in ten minutes."
            if changes >= 3
            else (f"The holder of {subject.title} keeps exiting and taking it back.")
        )
        advice, since = "Read the holder's previous log.", min(each.at for each in evidence)
    else:
        summary = f"{who} has no leader"
        detail = f"Nobody has renewed {subject.title} for longer than its duration of {contest.lock.duration} s."
        if subject.name == "kube-controller-manager":
            detail += " Until it is back, a deleted plugin pod will not be replaced."
        advice, since = f"Find out why {who} is not running, or why it hangs.", contest.renewed + contest.lock.duration
        basis = "We saw its last renewal" if contest.history.renewal_seen else "It says it was last renewed then"
        evidence.append(Evidence("leases", contest.renewed, f"{basis}, by {contest.lock.holder}."))
    if contest.crashed and (ended := contest.crashed[1].last_exit) and ended.reason == "OOMKilled":
        detail, advice = f"{detail} The cause: it ran out of memory.", "Raise its memory limit."
    elif cause and contest.log:
        detail, advice = f"{detail} The cause: {cause.text}.", cause.advice
        evidence += [Evidence("log", contest.log.at, line) for line in cause.lines]
    return Finding(
        id=f"leader-{state}/{subject.title}",
        code=f"leader-{state}",
        severity="critical" if state == "stale" and candidates.control_plane else "warning",
        summary=summary,
        detail=detail,
        advice=advice,
        since=since,
        objects=(subject.title, *([f"Pod {contest.witness.key}"] if contest.witness else [])),
        evidence=tuple(evidence),
    )


def _crash(contest: Contest) -> list[Evidence]:
    if not (contest.crashed and (ended := contest.crashed[1].last_exit)):
        return []
    pod, container = contest.crashed
    text = f"{pod.key} exited with code {ended.code} ({ended.reason}); restarts so far: {container.restarts}."
    return [Evidence("pods", ended.at, text)]


def _loss_time(contest: Contest, state: ElectionState) -> float:
    """When it last lost its lock by accident. A drain or a rollout also moves leaders, and crashes nobody."""
    ended = contest.crashed[1].last_exit if contest.crashed else None
    if ended and ended.reason != "OOMKilled" and contest.now.before(ended.at + CALM):
        # A controller that crashes as it starts never led, and so lost nothing.
        return ended.at if ended.at - ended.started > contest.lock.duration and state != "abandoned" else 0
    if contest.candidates.control_plane and state == "stale":
        return contest.renewed
    return 0


def _lost_together(states: dict[Contest, ElectionState]) -> list[Contest]:
    losses = {contest: at for contest, state in states.items() if (at := _loss_time(contest, state))}
    best: list[Contest] = []
    for start in sorted(losses.values()):
        group = [contest for contest, at in losses.items() if start <= at <= start + SAME_MOMENT]
        losers = {contest.candidates.workload or contest.subject.name for contest in group}
        # Two operators can fail in the same minute by chance. The controller-manager and the scheduler cannot.
        enough = 2 if all(contest.candidates.control_plane for contest in group) else 3
        if len(losers) >= enough and len(group) >= len(best):
            best = group
    return best


def _control_plane_finding(group: list[Contest], states: dict[Contest, ElectionState]) -> Finding:
    all_stale = all(states[contest] == "stale" for contest in group)
    code = "leader-stale" if all_stale else "leader-flapping"
    singles = [_finding(contest, "stale" if states[contest] == "stale" else "flapping") for contest in group]
    down = any(states[contest] == "stale" and contest.candidates.control_plane for contest in group)
    return replace(
        singles[0],
        id=f"{code}/control-plane",
        code=code,
        severity="critical" if down else "warning",
        summary="The control plane faltered: several controllers lost their leader elections at once",
        detail=f"{count(len(group), 'lock')} were lost within {SAME_MOMENT} s of each other: "
        f"{listing([contest.subject.key for contest in group])}. They share only the API server and its network.",
        advice="Check the API server, etcd and the network at that time. Tuning any one controller will not help.",
        since=min(_loss_time(contest, states[contest]) for contest in group),
        objects=tuple(name for single in singles for name in single.objects),
        evidence=tuple(each for single in singles for each in single.evidence[-3:]),
    )
