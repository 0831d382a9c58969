"""`runner compare BASELINE... --vs CANDIDATE...`."""

from argparse import Namespace

from runner import api
from runner.cli import run
from runner.cli.arguments import VS
from runner.core.errors import RunnerError


def main(args: Namespace) -> int:
    if args.words.count(VS) != 1 or args.words[-1] == VS:
        raise RunnerError(
            "compare needs one --vs, with the candidate's overrides after it, as in: "
            "runner compare model=old.onnx --vs model=new.onnx"
        )
    middle = args.words.index(VS)
    baseline, candidate = args.words[:middle], args.words[middle + 1 :]
    if api.names_runs(baseline, candidate):
        if args.dry_run or args.cfg:
            raise RunnerError("stored runs have nothing to plan. Leave out --dry-run and --cfg.")
        flags = {"metric": args.metric, "explain": args.explain, "strict": args.strict}
        judged = api.compare(baseline, candidate, **flags)
        return run.show(judged, args.format)
    plan = api.plan_comparison(baseline, candidate, args.config_dir, args.metric)
    return run.carry_out(plan, args, metric=args.metric, explain=args.explain)
