import base64
import io
import json
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import torchident as ti
from torchident.analysis import canvas, portraits
from torchident.analysis.report import render
from torchident.cli.summary import print_summary

M, PLANTS = ti.models, ti.data.plants


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sources, self.text = set(), {}, ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if "src" in (named := dict(attributes)):
            self.sources[named["alt"]] = named["src"]

    def handle_data(self, data):
        self.text += data

    def png(self, name):
        return base64.b64decode(self.sources[name].removeprefix("data:image/png;base64,"))


def test_a_run_has_its_report_and_the_same_figures_in_tensorboard(tmp_path, capsys):
    plant = PLANTS.wiener(samples=600)
    names = {"inputs": ["<script>alert(1)</script>"], "outputs": ["$\\frac{$ 温度"], "name": "<i>"}
    data = plant.train[0].replace(**names)
    result = ti.fit(M.Wiener(), data, "pso", truth={"a1": -1.2}, folder=tmp_path, steps=2)
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert not {"script", "i", "link"} & page.tags
    assert "<script>alert(1)</script> → $\\frac{$ 温度" in page.text
    assert all(line in page.text for line in result.model.equations())
    assert f"{result.estimates['a1'].error:.2g}" in page.text
    assert matplotlib.rcParams["text.parse_math"]

    events = EventAccumulator(str(tmp_path)).Reload()
    assert set(page.sources) == {"simulation", "model", "residuals", "convergence"}
    for name in page.sources:
        assert events.Images(f"report/{name}")[0].encoded_image_string == page.png(name)
        assert np.asarray(Image.open(io.BytesIO(page.png(name)))).std() > 5
    scalars = set(events.Tags()["scalars"])
    assert {"loss/training", "loss/validation", "parameters/a1", "error/a1"} <= scalars
    assert any("spread" in tag for tag in scalars)
    assert events.PluginTagToContent("hparams")

    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["standard_errors"]["a1"] == result.estimates["a1"].error
    assert "leaderboard" not in metrics
    result.leaderboard = [{"model": f"<i>rival{k}.", "error": k / 7} for k in range(12)]
    assert result.metrics["leaderboard"] == result.leaderboard
    assert "<i>rival11." in Page(render(result, {})).text
    print_summary(result)
    assert capsys.readouterr().out.count("<i>rival") == 10


def test_case_2_a_diverging_model_gets_a_report_that_says_so(tmp_path):
    u, y = np.random.default_rng(0).uniform(-0.1, 0.1, 300), np.zeros(300)
    for t in range(1, 300):
        y[t] = 0.5 * y[t - 1] + 0.3 * y[t - 1] ** 2 + u[t - 1]
    step = ti.Data(np.r_[u[:100], np.ones(200)], y)
    ti.fit(M.NARX(1, 1, degree=2), ti.Data(u, y), test=step, folder=tmp_path)
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert "diverged at sample 11" in page.text
    assert "u leaves the training range" in page.text
    assert page.png("simulation").startswith(b"\x89PNG")


class Gain(ti.Model):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(1.0))

    def forward(self, u):
        return self.gain * u


def panels_of(model, record, monkeypatch):
    monkeypatch.setattr(canvas.Canvas, "picture", lambda self, caption: self.figure.axes)
    with canvas.styled():
        return {axes.get_title("left"): axes for axes in portraits.portrait(model, record)}


@pytest.mark.parametrize(
    ("model", "title"),
    [
        (M.WienerHammerstein(), "Poles and zeros"),
        (M.Hysteresis(), "Hysteresis"),
        (M.Oscillator(), "Damping and friction"),
        (M.FractionalHammerstein(na=1, nb=1), "Step response"),
        (M.Volterra(memory=3), "Order 3, flattened"),
        (M.PWA(regions=2), "Regions"),
        (M.NARX(degree=2), "Terms"),
        (M.StateSpace(na=2, hidden=2), "Step responses"),
        (Gain(), "Step responses"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_each_family_has_its_picture(model, title, monkeypatch):
    record = PLANTS.wiener(samples=300).train[0]
    fitted = ti.fit(model, record, steps=0, validation=None, regularization=0).model
    assert panels_of(fitted, record, monkeypatch)[title].has_data()


@pytest.mark.parametrize("family", sorted(set(M.__all__) - {"Ensemble", "Positioner", "Tanks"}))
def test_a_picture_with_more_inputs_than_outputs(family, monkeypatch):
    u = np.random.default_rng(0).standard_normal((300, 3))
    record = ti.Data(u + 9, np.tanh(np.roll(u[:, :2] + u[:, 2:], 1, axis=0)))
    small = {"Volterra": {"memory": 2}, "PWA": {"regions": 2}, "NARX": {"degree": 2}}
    model = getattr(M, family)(n_inputs=3, n_outputs=2, **small.get(family, {}))
    fitted = ti.fit(model, record, "lbfgs", steps=0, regularization=1e-6).model
    assert all(axes.has_data() for axes in panels_of(fitted, record, monkeypatch).values())


def test_the_forces_are_the_plants_own(monkeypatch):
    record = PLANTS.oscillator(samples=2000).train[0]
    drawn = panels_of(ti.fit(M.Oscillator(), record).model, record, monkeypatch)
    x, spring = drawn["Spring"].lines[0].get_data()
    np.testing.assert_allclose(spring, 100 * x + 200 * x**3, atol=1)
    v, friction = drawn["Damping and friction"].lines[0].get_data()
    np.testing.assert_allclose(friction, 3 * v + 4 * np.tanh(v / 0.05), atol=0.8)


def test_the_map_and_the_gain_are_the_plants_own(monkeypatch):
    record = PLANTS.wiener(samples=600, noise=0).train[0].replace(dt=0.01)
    drawn = panels_of(ti.fit(M.Wiener(), record).model, record, monkeypatch)
    x, y = drawn["Static map"].lines[0].get_data()
    np.testing.assert_allclose(y, x + 0.5 * x**2 + 0.25 * x**3, atol=1e-6)
    hertz, gain = drawn["Gain (dB)"].lines[0].get_data()
    z = np.exp(2j * np.pi * hertz * 0.01)
    np.testing.assert_allclose(10 ** (gain / 20), abs((0.35 * z + 0.2) / (z**2 - 1.2 * z + 0.5)))


def test_a_long_record_is_drawn_with_few_points_and_keeps_its_spike():
    values, axes = np.zeros(1_000_000), Figure().add_subplot()
    values[654_321] = 7
    canvas.trace(axes, np.arange(len(values)), values, "k")
    (outline,) = axes.collections[0].get_paths()
    assert len(outline) < 1000
    assert outline.vertices[:, 1].max() == 7
