"""Instance, pattern and read files: clean, as people save them, and broken."""

import gzip
import io
import json
import re
from pathlib import Path

import dimod
import dimod.serialization.coo
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import harness
from harness import InputError
from harness_plugins.problems.file import File
from harness_plugins.readers.patterns import PatternFile
from harness_plugins.samplers.recorded import Recorded
from helpers import as_problem, random_model

QUBO = dimod.BQM({1: 1.5, 2: 0, 3: -2}, {(1, 2): -6.3e-05, (2, 3): 4}, 0, "BINARY")
FROM_ZERO = QUBO.relabel_variables({1: 0, 2: 1, 3: 2}, inplace=False)
CUT = dimod.BQM({1: 0, 2: 0, 3: 0}, {(1, 2): 0.75, (2, 3): -1}, 0.25, "SPIN")
TEXTS = {
    "coo": ("1 1 1.5\n1 2 -6.3e-05\n3 2 4\n3 3 -2\n", {"vartype": "binary"}, QUBO),
    "qubo": ("c a comment\np qubo 0 3 2 2\n0 0 1.5\n2 2 -2\nc links\n0 1 -6.3e-05\n1 2 4\n", {}, FROM_ZERO),
    "biqmac": ("3 4\n1 1 1.5\n1 2 -3.15e-05\n2 3 2\n3 3 -2\n", {"format": "biqmac"}, QUBO),
    "orlib": ("1\n3 4\n1 1 -1.5\n1 2 3.15e-05\n2 3 -2\n3 3 2\n", {}, QUBO),
    "qubist": (
        "9 3\n2 2 0.5\n2 7 1.5\n7 8 -2\n",
        {"format": "qubist"},
        dimod.BQM({2: 0.5}, {(2, 7): 1.5, (7, 8): -2}, 0, "SPIN"),
    ),
    "named": ("value j i\n1.5 1 1\n-6.3e-05 1 2\n4 3 2\n-2 3 3\n", {"vartype": "binary"}, QUBO),
    "matrix": ("1.5 -6.3e-05 0\n0 0 1\n0 3 -2\n", {"vartype": "binary", "format": "matrix"}, FROM_ZERO),
    "gset": ("3 2\n1 2 1.5\n2 3 -2\n", {"format": "GSET"}, CUT),
}
SAVED = {
    "clean": lambda text: text,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "commas": lambda text: text.replace(" ", ","),
    "commas and blanks": lambda text: text.replace(" ", ", "),
    "european spreadsheet": lambda text: text.replace(" ", ";").replace(".", ",").replace("\n", ";\n;;;\n"),
    "quoted": lambda text: re.sub(r"(\S+)", r'"\1"', text).replace(" ", ","),
    "blank lines": lambda text: "\n" + text.replace("\n", "  \n\n"),
    "comments": lambda text: "# one, two; 3\n% four\n" + text + "# the end",
    "title": lambda text: "My instance, as saved in 2024\n" + text,
    "upper case": lambda text: text.upper(),
}
FUZZ = settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])


def load(content, **keys):
    Path("input").write_bytes(content.encode() if isinstance(content, str) else content)
    return [landscape.model.to_bqm() for landscape in File(path="input", **keys).landscapes(None)]


def bqpjson(**changes):
    linear = [{"id": 1, "coeff": 0.75}, {"id": 3, "coeff": -1}]
    quadratic = [{"id_head": 1, "id_tail": 2, "coeff": -3.15e-05}, {"id_head": 3, "id_tail": 2, "coeff": 2}]
    document = {"variable_ids": [1, 2, 3], "variable_domain": "boolean", "scale": 2, "offset": 0}
    return json.dumps(document | {"linear_terms": linear, "quadratic_terms": quadratic} | changes)


def saved(save, *arrays, **named):
    save(buffer := io.BytesIO(), *arrays, **named)
    return buffer.getvalue()


RBM = {
    "weights": np.array([[1.0, 2, 3], [4, 5, 6]]),
    "visible_bias": np.array([7, 8]),
    "hidden_bias": np.array([9, 0, 1]),
}


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize("kind", TEXTS)
def test_text_formats_as_people_save_them(kind, way):
    text, keys, expected = TEXTS[kind]
    assert load(SAVED[way](text), **keys) == [expected]


def test_structured_formats_zipped_or_not():
    odd = QUBO.relabel_variables({1: "a", 2: (0, "b")}, inplace=False)
    odd.offset = 3
    files = [(json.dumps(odd.to_serializable()).encode("utf-8-sig"), odd), (bqpjson().encode(), QUBO)]
    files += [(bqm.to_file().read(), bqm) for bqm in (odd, FROM_ZERO, dimod.Float32BQM(CUT))]
    for content, expected in files:
        assert load(content) == load(gzip.compress(content)) == [expected]
    assert load(bqpjson(), maximize=True) == [-QUBO]
    assert load(dimod.serialization.coo.dumps(CUT, vartype_header=True)) == [CUT - 0.25]
    assert load(saved(np.savez, **RBM))[0].energy([1, 0, 0, 1, 1]) == -(2 + 3 + 7 + 0 + 1)


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("3 2\n1 2 1\n2 3 1\n", {}, "set format = 'gset' .* or format = 'biqmac'"),
        ("0 1 1\n", {}, "set vartype"),
        ("# vartype=SPIN\n0 1 1\n", {"vartype": "BINARY"}, "holds a SPIN model, but vartype is BINARY"),
        ("3 3\n1 2 1\n2 3 1\n", {"format": "gset"}, "line 1: the header promises 3 entries, but 2 follow"),
        ("3 2\n1 2 1\n\n2 4 1\n", {"format": "gset"}, "line 4: variables must be whole numbers from 1 to 3"),
        ("3 2\n0 1 1\n1 2 1\n", {"format": "gset"}, "line 2: variables must be"),
        ("3 2\n1 2 1\n2 1 1\n", {"format": "biqmac"}, "line 3: this pair is listed twice"),
        ("3 2\n1 2 1\n2 3\n", {"format": "gset"}, "line 3: 3 numbers are expected, not 2"),
        ("2\n2 1\n1 2 1\n", {}, "promises 2 problems, but 1 follow"),
        ("p qubo 0 2 0 2\n0 0 1\n0 1 1\n", {}, "promises 0 biases, but 1 follow"),
        ("0 1 1\n1 2 x\n", {"vartype": "SPIN"}, "line 2: 'x' is not a number"),
        ("O 1 1\n1 2 1\n", {"vartype": "SPIN"}, "line 1: 'O' is not a number"),
        ("a b 1\n1 2 1\n", {"vartype": "SPIN"}, "line 1: this could be a title or a faulty row"),
        ("0 1 1\n1 2 nan\n", {"vartype": "SPIN"}, "line 2: a value is not finite"),
        ("0 1 1\n1 2 1,234\n", {"vartype": "SPIN"}, "line 2: the comma in '1,234' could mark"),
        ("0 1.5 1\n", {"vartype": "SPIN"}, "line 1: variables must be whole"),
        ("0 1 1\n".encode("utf-16"), {}, "save it as UTF-8"),
        ("", {}, "no numbers"),
        (gzip.compress(b"0 1 1\n" * 99)[:-9], {}, "cut short"),
        (bqpjson(variable_ids=[], linear_terms=[], quadratic_terms=[]), {}, "the model is empty"),
        (bqpjson(variable_ids=[1, 2]), {}, "names the variable 3"),
        (bqpjson(scale=float("inf")), {}, "the bias of variable 1 is inf"),
        (json.dumps(QUBO.to_serializable() | {"num_interactions": 3}), {}, "num_interactions is 3, but"),
        (
            json.dumps(QUBO.to_serializable() | {"quadratic_biases": [1, float("nan")]}),
            {},
            "coupling of 2 and 3 is nan",
        ),
        (saved(np.savez, **RBM | {"weights": RBM["weights"].T}), {}, r"need \(visible, hidden\) = \(2, 3\)"),
        (saved(np.savez, **RBM, patterns=[[0, 255]]), {}, "patterns must hold 0 and 1"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value and len(value) < 60 else "",
)
def test_a_bad_or_ambiguous_instance_is_refused_by_file_place_and_cause(content, keys, message):
    with pytest.raises(InputError, match=f"input: .*{message}"):
        load(content, **keys)


def test_one_variable_and_no_couplings_work(run):
    problems = as_problem(dimod.BQM({"x": 2}, {}, 0, "SPIN"), "one") | as_problem(
        dimod.BQM([1, 0, -1], {}, 0, "BINARY"), "free"
    )
    samplers = {name: {"reads": 9} for name in ("gibbs", "sa", "neal", "tempering", "uniform")}
    metrics = {name: {} for name in ("valleys", "misses", "energies", "ground_state", "basins", "boltzmann")}
    results = run(problems=problems, samplers=samplers, metrics=metrics, report=True)
    assert (results.failures, results.faults) == ([], [])
    assert set(results.table("valleys").n_lv) == {1}
    assert set(results.table("ground_state").e_ground) == {-1, -2}


def test_a_glob_labels_its_files_in_natural_order(run):
    for name in ("G11", "G2"):
        Path(f"{name}.txt").write_text(TEXTS["gset"][0])
    results = run(problems={"file": {"path": "G*.txt", "format": "gset"}}, samplers={"uniform": {}})
    assert results.table("jobs").problem.tolist() == ["file[file=G2.txt]", "file[file=G11.txt]"]


def mutated(samples):
    pieces = st.sampled_from(
        [b"", b"-", b"9" * 14, b"\n", b" ", b",", b";", b'"', b"e999", b"\xff", b"\0", b"[", b"null", b".", b"0"]
    )
    edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 6), pieces), min_size=1, max_size=3)

    def apply(content, changes):
        for where, length, piece in changes:
            start = int(where * len(content))
            content = content[:start] + piece + content[start + length :]
        return content

    return st.builds(apply, st.sampled_from([one.encode() if isinstance(one, str) else one for one in samples]), edits)


def outcome(parse):
    try:
        return bool(parse())
    except InputError as error:
        return "input" in str(error)


@pytest.mark.parametrize(
    ("content", "keys"),
    [(text, keys) for text, keys, _ in TEXTS.values()]
    + [
        (content, {})
        for content in (bqpjson(), json.dumps(QUBO.to_serializable()), QUBO.to_file().read(), saved(np.savez, **RBM))
    ],
    ids=[*TEXTS, "bqpjson", "dimod", "binary", "rbm"],
)
@FUZZ
@given(st.data())
def test_a_mangled_instance_loads_or_is_refused_cleanly(content, keys, data):
    assert outcome(lambda: load(data.draw(mutated([content])), **keys))


# Reads

MODEL = random_model(5, vartype="BINARY")
LANDSCAPE = harness.Landscape(MODEL)
ROWS = np.array([[0, 1, 1, 0, 1], [1, 1, 0, 0, 0], [0, 0, 0, 1, 1]])
READS = dimod.SampleSet.from_samples_bqm(
    ROWS, MODEL.to_bqm(), num_occurrences=[1, 2, 1], chain_break_fraction=[0, 0.25, 0.5]
)
FRAME, PLAIN = READS.to_pandas_dataframe(), "0 1 1 0 1\n1 1 0 0 0\n1 1 0 0 0\n0 0 0 1 1\n"
RECORDINGS = {
    "json": json.dumps(READS.to_serializable()),
    "json in spins": json.dumps(READS.change_vartype("SPIN", energy_offset=7, inplace=False).to_serializable()),
    "pandas": FRAME.to_csv(),
    "no index, shuffled": FRAME[["energy", 4, 0, "num_occurrences", 2, 3, 1]].to_csv(index=False),
    "spreadsheet": "\ufeffRun 3;;\r\n\r\n"
    + FRAME.rename(columns=lambda name: str(name).upper()).to_csv(
        sep=";", decimal=",", float_format="%.9g", lineterminator="\r\n"
    )
    + ";;;\r\n",
    "two decimals": FRAME.to_csv(float_format="%.2f"),
    "tabs": FRAME.to_csv(sep="\t"),
    "bit strings": PLAIN.replace(" ", ""),
    "spins": PLAIN.replace("0", "-1"),
    "npy": saved(np.save, np.repeat(ROWS, [1, 2, 1], axis=0).astype(bool)),
    "npy record": saved(np.save, READS.record),
} | {f"plain, {way}": save(PLAIN) for way, save in SAVED.items()}


def read(content, landscapes=(LANDSCAPE,)):
    Path("input").write_bytes(content.encode() if isinstance(content, str) else content)
    sampler = Recorded(path="input")
    (landscape,) = sampler.select(landscapes)
    return harness.admit(landscape, sampler.sample(harness.Request(landscape, 1)), None)


@pytest.mark.parametrize("way", RECORDINGS)
def test_reads_as_people_save_them(way):
    reads = read(RECORDINGS[way])
    assert (reads.values().tolist(), reads.counts.tolist()) == (ROWS.tolist(), [1, 2, 1])
    assert reads.chain_breaks in (None, 0.25)  # weighted by the counts


def test_reads_are_tied_to_the_one_landscape_that_they_fit():
    other = harness.Landscape(random_model(5, seed=1, vartype="BINARY"))
    assert read(RECORDINGS["pandas"], [other, LANDSCAPE]).landscape is LANDSCAPE
    with pytest.raises(InputError, match="input: its energies belong to another problem"):
        read(RECORDINGS["pandas"], [other])
    with pytest.raises(InputError, match="reads without energies cannot show which of the 2"):
        read(PLAIN, [other, LANDSCAPE])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0 1 1 0\n", "a read has 4 values, but the model has 5"),
        ("0 1 1 0 1\n0 -1 1 0 1\n", "read 1: variable 0 is 0, not -1 or 1"),
        ("0 1 2 0 1\n0 1 1 0 1\n", "variable 2 is 2"),
        ("1,2,3,4,5\n0,1,1,0,1\n", "if '5' and the like are their names there, map them"),
        ("1,2,3,4\n1,1,0,1\n", "lack 1 of the model's variables"),
        ("0,1,2,3,4,times\n0,1,1,0,1,7\n", "the column 'times' is not"),
        ("as many words stand here\n0 1 1 0 1\n", "put # before it"),
        ("0,1,2,3,4,num_occurrences\n0,1,1,0,1,-2\n", "must be whole and not negative"),
        ("0,1,2,3,4,energy\n0,1,1,0,1,2\n0,1,,0,1,2\n0,1,1,0,1,2\n", "line 3, column '2'"),
    ],
)
def test_bad_reads_are_refused(content, message):
    with pytest.raises(InputError, match=f"input: .*{message}"):
        read(content)


@settings(FUZZ, max_examples=600)
@given(mutated(list(RECORDINGS.values())[:11]))
def test_mangled_reads_load_or_are_refused_cleanly(content):
    assert outcome(lambda: read(content))


def test_recorded_reads_are_never_copied(run):
    Path("a.csv").write_text(RECORDINGS["pandas"])
    samplers = {"recorded": {"path": "*.csv"}, "uniform": {"reads": 9}}
    results = run(
        problems=as_problem(MODEL),
        samplers=samplers,
        metrics={"valleys": {}, "misses": {}, "ground_state": {}},
        repeats=3,
    )
    assert results.table("valleys").sampler.tolist() == ["recorded"] + ["uniform"] * 3
    assert results.table("misses").query("sampler == 'recorded'").repeat.tolist() == [0, 1, 2]
    assert set(results.table("self_misses").sampler) == {"uniform"}
    assert np.isnan(results.table("ground_state").seconds[0])
    Path("b.csv").write_text(RECORDINGS["pandas"])
    with pytest.raises(InputError, match="would count its reads twice"):
        run(problems=as_problem(MODEL), samplers=samplers)


# Patterns


def patterns_of(content, size=None, threshold=None, label_column=None):
    Path("input").write_bytes(content.encode() if isinstance(content, str) else content)
    return PatternFile(size, threshold, label_column).read(Path("input"))


@pytest.mark.parametrize("way", SAVED)
def test_patterns_as_people_save_them(way):
    found = patterns_of(SAVED[way]("a b c label\n0 200 127.5 3\n255 0 128 7\n"), threshold=128, label_column="label")
    assert (found.pixels.tolist(), found.labels.tolist()) == ([[0, 1, 0], [1, 0, 1]], [3, 7])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0 255\n17 0\n", "values run from 0 to 255.*set threshold"),
        (saved(np.save, np.full((3, 4), 0.4)), "set threshold"),
        ("a,b,label\n0,1,1\n1,0,0\n", "set label_column"),
        ("0,1,2\n0,1,1\n1,0,0\n", "header=False"),
    ],
    ids=["bytes", "shares", "labels", "numbered"],
)
def test_patterns_are_never_guessed(content, message):
    with pytest.raises(InputError, match=message):
        patterns_of(content)


@settings(FUZZ, max_examples=300)
@given(mutated([PLAIN, saved(np.save, ROWS), "ntot = 1\n" + ("01" * 16 + "\n") * 32 + " 7\n"]))
def test_mangled_patterns_load_or_are_refused_cleanly(content):
    assert outcome(lambda: patterns_of(content))


def test_the_papers_other_rbms(run):
    paper_2 = {"plugin": "rbm", "size": [8, 7], "classes": 8, "units": "spin", "epochs": 60}
    results = run(
        problems={"two": paper_2, "wide": {"plugin": "rbm", "size": 12, "hidden": 72, "epochs": 1}},
        samplers={"gibbs": {}},
    )
    two, wide = (results.landscape(name).model for name in ("two[epoch=60]", "wide[epoch=1]"))
    assert (two.vartype, two.visible, len(two), wide.visible, len(wide)) == ("SPIN", 64, 128, 154, 226)
    assert results.table("landscapes").test_error[0] < 0.1
    assert "interpolated" in results.manifest["notes"][0]


def test_a_scikit_learn_rbm_keeps_its_conditionals():
    from sklearn.neural_network import BernoulliRBM

    rbm = BernoulliRBM(3, n_iter=20, random_state=0).fit(ROWS)
    arrays = {
        "weights": rbm.components_.T,
        "visible_bias": rbm.intercept_visible_,
        "hidden_bias": rbm.intercept_hidden_,
    }
    (bqm,) = load(saved(np.savez, **arrays, patterns=ROWS))
    gain = bqm.energy([*ROWS[0], 0, 0, 0]) - bqm.energy([*ROWS[0], 0, 1, 0])
    assert 1 / (1 + np.exp(-gain)) == pytest.approx(rbm.transform(ROWS)[0, 1])
