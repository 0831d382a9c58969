"""The comparing strategy: fresh pairs of processes, until each verdict is clear."""

import random
from dataclasses import replace

from runner.core.measurement import Attempt
from runner.judge.comparisons import Match, Side
from runner.plan.plugins import launcher_of
from runner.schedule.attempt import Underway
from runner.schedule.session import Session
from runner.schedule.side_by_side import side_by_side

_PROFILE_S = 0.5


def compare(session: Session) -> None:
    comparers = [_Comparer(session, pair) for pair in session.store.manifest.plan.pairs]
    for position, comparer in enumerate(comparers):
        later = sum(other.match.remaining() for other in comparers[position + 1 :])
        while due := comparer.match.remaining():
            session.progress.expect(2 * (due + later))
            comparer.run_pair()
        verdict = comparer.match.paired().verdict
        if verdict == "fail" or (verdict and session.store.manifest.explain):
            comparer.profile()


class _Comparer:
    def __init__(self, session: Session, indices: tuple[int, int]) -> None:
        self._session, self._indices = session, indices
        store = session.store
        self._jobs = [store.jobs[index] for index in indices]
        self._attempts = [store.attempts(index) for index in indices]
        self._number = max((a.pair or 0 for side in self._attempts for a in side), default=0)

    @property
    def match(self) -> Match:
        manifest = self._session.store.manifest
        baseline, candidate = map(Side, self._jobs, self._attempts)
        return Match(baseline, candidate, manifest.metric, len(manifest.plan.pairs))

    def run_pair(self) -> None:
        self._number += 1
        if self._takes_turns():
            self._run_together()
            return
        for side in random.SystemRandom().sample(range(2), 2):
            attempt = self._session.attempt(self._indices[side], pair=self._number)
            self._attempts[side].append(attempt)
            if attempt.status not in ("ok", "oom"):  # Whether both are too big is worth knowing.
                return

    def profile(self) -> None:
        """Profiles both sides, taking turns again, since drift would pass for a slower operator."""
        session, store = self._session, self._session.store
        brief = [replace(job.measure, seconds=_PROFILE_S, iterations=None) for job in self._jobs]
        jobs = [
            replace(profiled, measure=measure)
            for job, measure in zip(self._jobs, brief, strict=True)
            if (profiled := launcher_of(job).under_profiler(job))
        ]
        if len(jobs) < 2:
            names = dict.fromkeys(
                j.launcher for j in self._jobs if not launcher_of(j).under_profiler(j)
            )
            session.progress.say(f"no causes: launcher={' and '.join(names)} has no profiler")
            return
        session.progress.say("profiling both sides")
        folders = [store.new_profile(index) for index in self._indices]
        if self._fit_together() and self._block_metrics():
            attempts = side_by_side(session.supervisor, jobs, folders, metric=None)
        else:
            sides = zip(jobs, folders, strict=True)
            attempts = [Underway(session.supervisor, *side).result() for side in sides]
        for folder, attempt in zip(folders, attempts, strict=True):
            store.save(folder, attempt)
            if attempt.status not in ("ok", "interrupted"):
                session.progress.say(f"profiling failed: {attempt.reason}")

    def _takes_turns(self) -> bool:
        return self.match.metric in self._block_metrics() and self._fit_together()

    def _block_metrics(self) -> set[str]:
        baseline, candidate = (set(launcher_of(job).block_metrics(job)) for job in self._jobs)
        return baseline & candidate

    def _fit_together(self) -> bool:
        return not any(attempt.crowded for attempts in self._attempts for attempt in attempts)

    def _run_together(self) -> None:
        session, store = self._session, self._session.store
        folders = [store.new_attempt(index) for index in self._indices]
        session.progress.started(store.slots[self._indices[1]])
        attempts = side_by_side(session.supervisor, self._jobs, folders, self.match.metric)
        # Running out of memory takes many forms, so a first failure also gets a try alone.
        is_first = not self.match.baseline.counted
        if any(a.status == "oom" or (is_first and a.status == "failed") for a in attempts):
            session.progress.say("the two sides did not run side by side, so whole runs alternate")
            attempts = [_set_aside(attempt) for attempt in attempts]
        for side, attempt in enumerate(attempts):
            store.save(folders[side], attempt := replace(attempt, pair=self._number))
            self._attempts[side].append(attempt)
            if attempt.status != "interrupted":
                session.progress.finished(store.slots[self._indices[side]], attempt)


def _set_aside(attempt: Attempt) -> Attempt:
    note = "whole runs alternated, since the two sides did not run side by side"
    return replace(attempt, status="interrupted", crowded=True, notes=(note,))
