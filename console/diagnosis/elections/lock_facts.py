"""One leader election: whether its lock is renewed, and how often it has been lost."""

from functools import cached_property

from console.diagnosis.elections.candidates import candidates_for, host_of, is_control_plane
from console.diagnosis.elections.lost_election import LossReason, cause_of_loss
from console.diagnosis.health.quotes import log_of
from console.diagnosis.now import Now
from console.model.findings import ElectionState, Evidence
from console.model.inspections import LogExcerpt
from console.model.locks import Lease, LockObject
from console.model.nodes import Node
from console.model.workloads import Container, Pod
from console.profiles import Profiles
from console.state.cluster import State

WINDOW = 600
"""For how many seconds back the losses of a lock are counted."""
CALM = 330
"""A leader that lasts this many seconds has stopped flapping. This is just over a crash loop's longest pause."""
LONGEST_FLAP = 3600
SLACK = 2
LEFT_BEHIND = 86400
COLLECTION_TIME = 180
"""How far apart the objects of one dump may have been read."""
WRONG_CLOCK = 900
"""In a dump, a lock that is this much older than everything else is taken as lapsed."""
HANDOVER, SLOW_HANDOVER = 30, 120
"""How many seconds a released lock may stay free: for the control plane, and for a holder that must start first."""


class LockFacts:
    def __init__(
        self, state: State, profiles: Profiles, lock_object: LockObject, namespaces: list[str], now: Now
    ) -> None:
        assert lock_object.lock
        self.state, self.lock_object, self.lock, self.now = state, lock_object, lock_object.lock, now
        self.profiles = profiles
        self.history = state.seen.locks[lock_object.title]
        self.candidates = candidates_for(state, lock_object, self.last_holder, namespaces)

    @property
    def last_holder(self) -> str:
        events = self.state.events_about[self.lock_object.title]
        won = [each for each in events if each.message.endswith(" became leader")]
        announced = max(won, key=lambda each: each.at).message.removesuffix(" became leader") if won else ""
        return self.lock.holder or self.history.last_holder or announced

    @property
    def renewed(self) -> float:
        return self.history.since if self.history.renewal_seen else self.lock.renewed

    @cached_property
    def is_renewed(self) -> bool | None:
        """Whether the lock is being renewed in time, or None if the console has not watched for long enough to say."""
        limit, history = self.lock.duration + SLACK, self.history
        # A holder that shared our outage gets one duration to come back, unless its lock had lapsed before that.
        leases = self.state.sources.get("leases")
        interrupted = history.since < leases.since and 0 < leases.outage < history.since + limit
        overdue = (leases.since if interrupted else history.since) + limit
        if history.renewal_seen:
            return self.now.before(history.since + limit) or (None if self.now.before(overdue) else False)
        # Another machine's time can vouch for a lock when it agrees with ours, but it can never condemn one.
        if self.renewed < history.since + limit and self.now.before(min(self.renewed, history.since) + limit):
            return True
        if 0 < self.lock.written < self._last_write - limit - COLLECTION_TIME:
            return False
        return None if self.now.before(overdue) and not self.lapsed_by_its_own_clock else False

    @cached_property
    def lapsed_by_its_own_clock(self) -> bool:
        """Whether a dump's lock is far overdue by the holder's own clock. A dump cannot be watched for a renewal."""
        lock, limit = self.lock, self.lock.duration + COLLECTION_TIME
        if not (self.state.is_dump and lock.renewed):
            return False
        if lock.written:
            return not self.now.before(lock.written + limit + WRONG_CLOCK)
        others = [each.lock.renewed for each in self.state.locks.values() if each.lock]
        newest = max((at for at in others if not self.now.before(at)), default=0)
        return lock.renewed + limit < newest or not self.now.before(lock.renewed + limit + WRONG_CLOCK)

    @property
    def _last_write(self) -> float:
        """The time of the newest write to any Lease, by the API server's clock, which serves as "now" in a dump too."""
        return max((each.lock.written for each in self.state.all(Lease).values() if each.lock), default=0)

    @property
    def is_heartbeat(self) -> bool:
        """Whether the Lease is a node's sign of life and no election: a node holds it, and nobody ever acquired it."""
        return not self.lock.acquired and self.state.get(Node, host_of(self.lock.holder)) is not None

    @cached_property
    def acquisitions(self) -> list[Evidence]:
        """Recent changes of leader, without clean handovers and without rollouts."""
        by_holder = {
            event.message.removesuffix(" became leader"): Evidence("leader-events", event.at, f"{event.message}.")
            for event in self.state.events_about[self.lock_object.title]
            if event.message.endswith(" became leader")
        }
        changes = [(evidence, holder) for holder, evidence in by_holder.items()]
        seen = [(Evidence("leases", at, f"{holder} took the lock."), holder) for at, holder in self.history.takeovers]
        changes = seen + [change for change in changes if change[1] not in {holder for _, holder in seen}]
        changes.sort(key=lambda change: change[0].at)
        # A lock's first holder took it from nobody.
        if changes and changes[0] not in seen and len(changes) > self.lock.transitions:
            del changes[0]
        recent = [change for change in changes if self.now.before(change[0].at + WINDOW)]
        return [
            evidence
            for evidence, holder in recent
            if holder not in self.history.handovers and _template(holder) == _template(self.lock.holder)
        ]

    @cached_property
    def crashed(self) -> tuple[Pod, Container] | None:
        """The candidate that most recently exited with an error of its own making."""
        ends = [
            (container.last_exit.at, pod, container)
            for pod in self.candidates.pods
            for container in pod.containers
            # "Unknown" is how a reboot of the node looks.
            if container.last_exit and container.last_exit.code and container.last_exit.reason != "Unknown"
            if not self._is_sidecar(pod, container)
        ]
        if not ends:
            return None
        at, pod, container = max(ends, key=lambda end: end[0])
        return (pod, container) if self.now.before(at + WINDOW) else None

    def _is_sidecar(self, pod: Pod, container: Container) -> bool:
        """Whether the container that exited is not the leader: it is a proxy, or the leader outlived its exit."""
        ended, lock = container.last_exit, self.lock
        outlived = ended is not None and "_" in lock.holder and 0 < lock.acquired < ended.at < lock.renewed - SLACK
        return len(pod.containers) > 1 and ("proxy" in container.name or (outlived and pod is self.candidates.holder))

    @property
    def last_loss(self) -> float:
        ended = self.crashed[1].last_exit if self.crashed else None
        return max(ended.at if ended else 0, self.acquisitions[-1].at if self.acquisitions else 0)

    @cached_property
    def is_flapping(self) -> bool:
        return (len(self.acquisitions) >= 3 or self._keeps_retaking) and self.now.before(self.last_loss + CALM)

    @property
    def _keeps_retaking(self) -> bool:
        """Whether the leader keeps crashing and taking the lock back under the same identity."""
        if not (self.crashed and (ended := self.crashed[1].last_exit)):
            return False
        pod, container = self.crashed
        led_in_that_run = pod is self.candidates.holder and self.renewed >= ended.started - SLACK
        # A longer run needs its log to say that it ended in a lost election.
        longest = LONGEST_FLAP if self.cause else CALM
        return led_in_that_run and container.restarts >= 2 and ended.at - ended.started < longest

    def judge(self, active_workloads: set[str]) -> ElectionState:
        """Returns the election's state. `active_workloads` are the workloads that are renewing some lock."""
        if self.lock.for_life:
            return self._judge_for_life()
        if not self.lock.holder:
            return "stale" if self.awaits_a_leader(active_workloads) and self._stays_released else "released"
        if not self.lock.duration:
            return "unknown"
        if self.is_flapping and self.candidates.expected:
            return "flapping"
        if self.is_renewed:
            return "healthy"
        sources = self.state.sources
        if self.is_heartbeat or self._superseded(active_workloads):
            return "abandoned"
        if self.candidates.expected:
            return "stale" if self.is_renewed is False or self._nobody_runs else "unknown"
        if not sources.covers("pods", self.lock_object.namespace):
            return "unknown"
        # No candidate can be seen, and it may yet be a program outside the cluster whose clock is off.
        doubtful = self.is_renewed is None and self.now.before(self.renewed + 3600)
        return "unknown" if doubtful else "abandoned"

    def awaits_a_leader(self, active_workloads: set[str]) -> bool:
        """Whether the lock is released although some workload should take it."""
        is_busy_elsewhere = self.candidates.workload in active_workloads or self._has_successor
        return not self.lock.holder and self.candidates.expected and not (is_busy_elsewhere or self._is_left_over)

    @property
    def _stays_released(self) -> bool:
        grace = HANDOVER if self.candidates.control_plane else SLOW_HANDOVER
        long_ago = 0 < self.lock.written < self._last_write - grace - COLLECTION_TIME or self.lapsed_by_its_own_clock
        return long_ago or not self.now.before(self.history.since + grace)

    def _judge_for_life(self) -> ElectionState:
        holder = self.state.get(Pod, f"{self.lock_object.namespace}/{self.lock.holder}")
        if holder is None:  # the garbage collector removes such a lock
            return "abandoned" if self.state.sources.covers("pods", self.lock_object.namespace) else "unknown"
        if not (holder.finished or holder.deleted):
            return "healthy"
        if self.now.before((holder.deleted or holder.failed_at) + SLOW_HANDOVER):
            return "released"
        return "stale" if self.candidates.expected else "abandoned"

    @property
    def _has_successor(self) -> bool:
        """Whether a newer Lease of the same control plane component exists, as after OpenShift's bootstrap."""
        leases = (each for each in self.state.all(Lease).values() if each.name == self.lock_object.name)
        return self.candidates.control_plane and any(
            each.lock and is_control_plane(each) and each.lock.renewed > self.lock.renewed + self.lock.duration
            for each in leases
        )

    @property
    def _is_left_over(self) -> bool:
        """Whether the lock was left by an init container, or by an earlier run of a program that no longer uses it."""
        candidates = self.candidates
        pods = [candidates.holder] if candidates.holder else candidates.pods if not self.lock.holder else ()
        if candidates.control_plane or self.crashed or self.cause or not (pods and self.lock.renewed):
            return False
        if self.history.renewal_seen and self.lock.holder:
            return self.history.since <= min(self._start_of(pod) for pod in pods)
        # One that says that it holds elections, and was started since, ought to have taken the lock.
        return all(self.lock.renewed <= self._start_of(pod) and (self.lock.holder or not pod.elects) for pod in pods)

    @staticmethod
    def _start_of(pod: Pod) -> float:
        """Returns when a Ready pod's first container started, or 0 if the pod is not Ready."""
        return min((each.running_since for each in pod.containers), default=0) + SLACK if pod.ready else 0

    @property
    def _nobody_runs(self) -> bool:
        """Whether none of the pods that could renew the lock has a running container."""
        visible = not self.candidates.control_plane and self.state.sources.covers("pods", self.lock_object.namespace)
        pods = self.candidates.pods
        return visible and all(
            pod.containers and not any(each.running_since for each in pod.containers) for pod in pods
        )

    def _superseded(self, active_workloads: set[str]) -> bool:
        """Whether the lock's operator has moved to another lock, or has stopped holding elections."""
        if not isinstance(self.lock_object, Lease) and self.state.get(Lease, self.lock_object.key):
            return True
        candidates = self.candidates
        if self._has_successor or self._is_left_over:
            return True
        # A StatefulSet's pod has the same name in every namespace, so one that is elsewhere may be a namesake.
        is_beside_it = candidates.holder is not None and candidates.holder.namespace == self.lock_object.namespace
        is_unique = candidates.holder is not None and not candidates.holder.name.rpartition("-")[2].isdecimal()
        if is_beside_it or is_unique or candidates.control_plane or self.history.renewal_seen:
            return False
        long_ago = not self.now.before(self.renewed + LEFT_BEHIND) and any(pod.ready for pod in candidates.pods)
        return long_ago or candidates.workload in active_workloads

    @property
    def witness(self) -> Pod | None:
        """The pod whose log should say what happened."""
        return self.crashed[0] if self.crashed else self.candidates.holder or next(iter(self.candidates.pods), None)

    @cached_property
    def log(self) -> LogExcerpt | None:
        return log_of(self.state, self.witness) if self.witness else None

    @property
    def cause(self) -> LossReason | None:
        return next(filter(None, map(_cause_in, self._logs)), None)

    @property
    def cause_read_at(self) -> float:
        return next((log.at for log in self._logs if _cause_in(log)), 0)

    @property
    def _logs(self) -> list[LogExcerpt]:
        """The log excerpts that may explain a loss: the present pod's, and that of a pod which it replaced lately."""
        earlier = self.state.seen.last_logs.get(self.candidates.workload)
        is_recent = earlier is not None and self.now.before(earlier.at + 2 * WINDOW)
        return list(filter(None, (self.log, earlier if is_recent else None)))


def _cause_in(log: LogExcerpt) -> LossReason | None:
    return cause_of_loss(log.previous) or cause_of_loss(log.current)


def _template(identity: str) -> str:
    """Returns the template hash in a Deployment pod's name, which a rollout changes, or "" for any other name."""
    parts = host_of(identity).split("-")
    return parts[-2] if len(parts) > 2 and len(parts[-1]) == 5 and len(parts[-2]) >= 8 else ""
