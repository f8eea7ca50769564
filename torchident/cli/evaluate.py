"""`torchident evaluate`: a saved model's scores and residual tests on files."""

from collections.abc import Sequence

from torchident.cli import options, saved


def main(arguments: Sequence[str]) -> int:
    parser = options.command(
        "evaluate",
        "Score a saved model, and test its residuals. The status is 1 if it diverges.",
        "my_run new_recording.csv",
    )
    parser.add_argument("run", metavar="RUN", help="a run's folder, or a model.pt")
    parser.add_argument("files", nargs="+", metavar="FILE", help="one experiment each")
    options.add_scoring(parser)
    saved.add_model_class(parser)
    options.add_reading(parser)
    given = parser.parse_args(arguments)

    from torchident.analysis.residuals import findings, residual_tests
    from torchident.analysis.scores import evaluate
    from torchident.cli.summary import print_scores, print_table

    model = saved.open_model(given.run, given.model_class)
    records = [options.read_for([model], path, given) for path in given.files]
    scores = evaluate(model, records, **options.scoring(given))
    print_scores(scores)
    options.print_notes(records)
    if tests := residual_tests(model, records, **options.scoring(given)):
        print()
        print_table(
            ["residual of", "test", "against", "largest correlation", "at lag", "p", "verdict"],
            [
                (t.output, t.kind, t.signal, t.worst_correlation, t.worst_lag, t.p, t.verdict)
                for t in sorted(tests, key=lambda test: test.p)[:16]
            ],
        )
    for finding in findings(tests):
        print(f"Caution: {finding}")
    return int(any(score.rmse == float("inf") for score in scores))
