"""The comparing strategy: fresh pairs of processes, until each verdict is clear."""

import random
from dataclasses import replace
from pathlib import Path

from runner.core.launcher import FOLDER
from runner.core.measurement import Attempt
from runner.judge.comparisons import Match, Side
from runner.schedule.attempt import Underway, command_of
from runner.schedule.session import Session
from runner.schedule.side_by_side import BLOCK_METRICS, side_by_side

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
        if not all("profile" in job.launcher_options for job in self._jobs):
            session.progress.say("no profile: only launcher=ort_session can say why")
            return
        session.progress.say("profiling both sides")
        jobs = [
            replace(
                job,
                launcher_options={**job.launcher_options, "profile": True},
                measure=replace(job.measure, seconds=_PROFILE_S, iterations=None),
            )
            for job in self._jobs
        ]
        folders = [store.new_profile(index) for index in self._indices]
        if self._fit_together() and self._are_live():
            attempts = side_by_side(session.supervisor, jobs, folders, BLOCK_METRICS[0])
        else:
            sides = zip(jobs, folders, strict=True)
            attempts = [Underway(session.supervisor, *side).result() for side in sides]
        for folder, attempt in zip(folders, attempts, strict=True):
            store.save(folder, attempt)
            if attempt.status not in ("ok", "interrupted"):
                session.progress.say(f"profiling failed: {attempt.reason}")

    def _takes_turns(self) -> bool:
        return self.match.metric in BLOCK_METRICS and self._are_live() and self._fit_together()

    def _are_live(self) -> bool:
        """A run of so many `steps` can't be cut into as many blocks as the clock asks for."""
        return all(command_of(job, Path(FOLDER)).budget and not job.steps for job in self._jobs)

    def _fit_together(self) -> bool:
        return not any(attempt.crowded for attempts in self._attempts for attempt in attempts)

    def _run_together(self) -> None:
        session, store = self._session, self._session.store
        folders = [store.new_attempt(index) for index in self._indices]
        session.progress.started(self._jobs[1])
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
                session.progress.finished(self._jobs[side], attempt)


def _set_aside(attempt: Attempt) -> Attempt:
    note = "whole runs alternated, since the two sides did not run side by side"
    return replace(attempt, status="interrupted", crowded=True, notes=(note,))
