"""`torchident compare`: saved models, ranked on the same files."""

from collections.abc import Sequence

from torchident.cli import options, saved


def main(arguments: Sequence[str]) -> int:
    parser = options.command(
        "compare",
        "Rank saved models by their error on the same data. One that diverges comes last.",
        "run_a run_b --data new_recording.csv",
    )
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run's folder, or a model.pt")
    parser.add_argument("--data", nargs="+", required=True, metavar="FILE", help="the recordings")
    options.add_scoring(parser)
    parser.add_argument(
        "--model-class",
        nargs="+",
        default=[],
        metavar="MODULE.CLASS",
        help="the classes of models of your own, imported from the present folder",
    )
    options.add_reading(parser)
    given = parser.parse_args(arguments)

    from torchident.analysis.cells import percent
    from torchident.analysis.comparison import compare
    from torchident.cli.summary import print_table
    from torchident.models.loops import count_trained

    classes = {path.rpartition(".")[2]: path for path in given.model_class}
    models = {run: saved.open_model(run, classes.get(_class_of(run))) for run in given.runs}
    records = [options.read_for(list(models.values()), path, given) for path in given.data]
    standings, rows = compare(models, records, **options.scoring(given)), []
    for rank, each in enumerate(standings, start=1):
        model = models[each.name]
        size = count_trained(model)
        head = [rank, each.name, type(model).__name__, size, each.error]
        for s in each.scores:
            rows.append((*head, s.record, s.output, s.horizon, s.rmse, percent(s.fit)))
            head = [None] * len(head)
    headings = ["rank", "run", "model", "parameters", "relative error"]
    print_table([*headings, "record", "output", "horizon", "RMSE", "fit %"], rows)
    notes = [f"{x.name} on {s.record}: {s.note}" for x in standings for s in x.scores if s.note]
    for note in dict.fromkeys(notes):
        print(f"Note: {note}")
    options.print_notes(records)
    return 0


def _class_of(run: str) -> str:
    from pathlib import Path

    from torchident.models.storage import read_stored

    return read_stored(Path(run, "model.pt") if Path(run).is_dir() else Path(run)).get("class", "")
