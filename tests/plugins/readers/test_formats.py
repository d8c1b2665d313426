"""What each format means: stated offsets, matrices, names of columns, labels, and all that dimod writes."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import re
from pathlib import Path

import dimod
import dimod.serialization.coo
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import io as scipy_io
from scipy import sparse

import harness
from harness import InputError
from harness_plugins.problems.file import File
from harness_plugins.readers.patterns import PatternFile
from harness_plugins.samplers.recorded import Recorded
from helpers import as_problem, random_rbm

UPPER = np.array([[2.0, 1, -4], [0, 3, -2], [0, 0, 1]])
FROM_UPPER = dimod.BQM(UPPER, "BINARY")
CHAIN = dimod.BQM({1: 0.5}, {(1, 2): -1, (2, 3): 1}, 0, "SPIN")
BINARY = {"vartype": "BINARY"}


def write(content, name="input"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def saved(save, *arrays, **named):
    save(buffer := io.BytesIO(), *arrays, **named)
    return buffer.getvalue()


def load(content, **keys):
    (landscape,) = File(path=write(content), **keys).landscapes(None)
    return landscape.model.to_bqm()


@pytest.mark.parametrize(
    ("content", "keys", "expected"),
    [
        (
            "c scale : 2.0\nc offset : 10\np qubo 0 2 1 1\n0 0 -1\n0 1 2\n",
            {},
            dimod.BQM([[-2, 4], [0, 0]], "BINARY") + 20,
        ),
        ("c;offset;:;1,5\nc sense : max\np;qubo;0;1;1;0\n0;0;1;;;\n", {}, dimod.BQM([[-1]], "BINARY") - 1.5),
        (
            "c the offset is in the paper\np qubo 0 10 1 1\n9 9 1\n2 9 2\n",
            {},
            dimod.BQM({9: 1}, {(2, 9): 2}, 0, "BINARY"),
        ),
        ("# ObjectiveOffset 9\n2 2\n1 1 -5\n1 2 2\n", {}, dimod.BQM({1: -5}, {(1, 2): 4}, 9, "BINARY")),
        ("3\n1 1 0.5\n1 2 -1\n2 3 1\n", {"vartype": "SPIN"}, CHAIN),
        ("note,J,i,value\n# checked,1,1,0.5\nc,1,2,-1\n,3,2,1\n", {"vartype": "SPIN"}, CHAIN),
        ("u,v,weight\nc,b,1\nb,b,2\n", BINARY, dimod.BQM({"b": 2}, {"bc": 1}, 0, "BINARY")),
        (saved(np.save, UPPER), BINARY, FROM_UPPER),
        (saved(np.savetxt, UPPER.T), BINARY, FROM_UPPER),
        (pd.DataFrame(UPPER).to_csv(), BINARY, FROM_UPPER),
        (saved(scipy_io.mmwrite, sparse.coo_array((UPPER + UPPER.T) / 2)), BINARY, FROM_UPPER),
        (saved(scipy_io.mmwrite, UPPER), BINARY, FROM_UPPER),
        ("0 3\n3 1\n", {"vartype": "SPIN", "pairs": "once"}, dimod.BQM({1: 1}, {(0, 1): 3}, 0, "SPIN")),
        ("0 3\n3 1\n", {"vartype": "SPIN", "pairs": "twice"}, dimod.BQM({1: 1}, {(0, 1): 6}, 0, "SPIN")),
    ],
    ids=range(14),
)
def test_a_model_means_what_its_file_says(content, keys, expected):
    content = content.encode() if isinstance(content, str) else content
    for compress in (bytes, gzip.compress, lzma.compress, bz2.compress):
        assert load(compress(content), **keys) == expected


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("4 2\n1 1 2\n1 2 1\n", {"format": "gset"}, "line 2: a cut has no loops; for fields set format = 'qubist'"),
        ("4 1\n0 1 2\n", {"format": "gset"}, "format = 'qubist' counts from 0"),
        ("2,1,-4\n0,3,-2\n0,0,1\n", BINARY, "format = 'coo' (i j value) or format = 'matrix'"),
        ("0 3\n3 1\n", {"vartype": "SPIN"}, "set pairs"),
        ("1 2 3 4\n5 6 7 8\n", BINARY, "must be square"),
        ("p qubo 0 1 1 0\n0 0 1\n", {"format": "coo"}, "format is 'coo', but the content is that of 'qubo'"),
        (json.dumps(CHAIN.to_serializable()), {"format": "gset"}, "the content is that of 'dimod'"),
        ("c offset : ten\np qubo 0 1 1 0\n0 0 1\n", {}, "line 1: the offset is not a number"),
        ("9\n0 1 1\n1 2 1\n", BINARY, "line 1: this counts neither"),
        ("i,j,value\n0,1,\n1,2,0.25\n", BINARY, "line 2, column 'value': a cell is empty"),
        ("0,1,1\n#REF!,2,1\n", BINARY, "line 2: '#REF!' is not a number"),
        (dimod.CQM.from_bqm(CHAIN).to_file().read(), {}, "dimod.cqm_to_bqm(cqm)"),
        (dimod.lp.dumps(dimod.CQM.from_bqm(dimod.Binary("x"))), {}, "dimod.cqm_to_bqm(cqm)"),
        (dimod.Integer("x").to_file().read(), {}, "all binary or all spins"),
        (pickle.dumps(CHAIN), {}, "pickles"),
    ],
    ids=range(15),
)
def test_a_model_in_doubt_is_refused_for_its_real_cause(content, keys, message):
    with pytest.raises(InputError, match=f"input: .*{re.escape(message)}"):
        load(content, **keys)


LABELS = [lambda i: i, lambda i: 7 * i + 3, lambda i: f"v{i}", lambda i: "cbaxyz"[i], lambda i: (i % 2, f"q{i}")]
LABELS += [lambda i: [i, f"s{i}", (i, 0)][i % 3], lambda i: i + 0.5]


@st.composite
def models_with_reads(draw):
    rng, size = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(3, 6))
    labels = [draw(st.shared(st.sampled_from(LABELS), key="labels"))(int(i)) for i in rng.permutation(size)]
    vartype, dtype = draw(st.sampled_from(["SPIN", "BINARY"])), draw(st.sampled_from([np.float64, np.float32, object]))
    bqm = dimod.BQM(dict(zip(labels, rng.normal(size=size), strict=True)), {}, rng.normal(), vartype, dtype=dtype)
    bqm.add_quadratic_from((u, v, rng.normal()) for i, u in enumerate(labels) for v in labels[:i] if rng.random() < 0.7)
    values = rng.choice(sorted(bqm.vartype.value), (5, size)).astype(draw(st.sampled_from([np.int8, np.int64, float])))
    return bqm, dimod.SampleSet.from_samples_bqm((values, labels), bqm, num_occurrences=rng.integers(1, 9, 5))


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(models_with_reads())
def test_all_that_dimod_writes_comes_back(pair):
    bqm, reads = pair
    files = [json.dumps(bqm.to_serializable()), *(bqm.to_file(version=version).read() for version in (1, 2))]
    for content in [*files, dimod.QM.from_bqm(dimod.BQM(bqm, dtype=float)).to_file().read()]:
        assert load(content).is_almost_equal(bqm, places=5)
    if all(isinstance(label, int) for label in bqm.variables):
        files.append(dimod.serialization.coo.dumps(bqm, vartype_header=True))
        assert load(files[-1]).is_almost_equal(bqm - bqm.offset, places=5)
    (landscape,) = File(path=write(files[-1])).landscapes(None)
    record, order = reads.record, {"labels": list(reads.variables)}
    exports = [(json.dumps(reads.to_serializable(pack_samples=packed)), {}) for packed in (True, False)]
    exports += [(reads.to_pandas_dataframe(sample_column=whole).to_csv(), {}) for whole in (True, False)]
    exports += [
        (saved(np.save, record), order),
        (saved(np.savez, **{name: record[name] for name in record.dtype.names}), order),
    ]
    for content, keys in exports:
        sampler = Recorded(path=write(content, "reads"), **keys)
        back = sampler.sample(harness.Request(sampler.select([landscape])[0], 1)).sampleset()
        assert [dict(sample) for sample in back.samples(sorted_by=None)] == [
            dict(one) for one in reads.samples(sorted_by=None)
        ]
        assert back.record.num_occurrences.tolist() == record.num_occurrences.tolist()


DWISC = {"variable_ids": [3, 2, 1], "solutions": [{"energy": -2.5, "num_occurrences": 4, "solution": [1, -1, -1]}]}


@pytest.mark.parametrize(
    ("content", "keys", "note"),
    [
        (json.dumps(DWISC), {}, None),
        ("batch, 3, 2, 1\n" + "0, 1, -1, -1\n" * 4, {}, "left out: batch"),
        (
            ",702,703,717,energy,count,reverse\n0,-1,-1,1,-2.5,4,False\n",
            {"labels": {"702": 1, "703": 2, "717": 3}},
            None,
        ),
        ("3,1,2,remark\n" + "1,0,0,\n" * 4, {}, "left out: remark"),
        ("1 0 0\n" * 4, {"labels": [3, 1, 2]}, None),
        ("0 0 1\n" * 4, {}, "taken to be 1, 2, 3"),
        ("bitstring;count\n001;4\n", {}, "taken to be 1, 2, 3"),
        ("1,2,3,energy,num_occurrences\n-1,-1,1,39.5,4\n", {}, "its energies are 42 above the model's"),
    ],
    ids=range(8),
)
def test_reads_are_placed_by_name_and_assumptions_are_said(run, content, keys, note):
    results = run(problems=as_problem(CHAIN), samplers={"recorded": {"path": write(content), **keys}})
    assert list(results.sampleset("model", "recorded").data(["sample", "num_occurrences"])) == [
        ({1: -1, 2: -1, 3: 1}, 4)
    ]
    assert [note in text for text in results.manifest["notes"]] == ([True] if note else [])


def test_unnamed_columns_of_labels_that_dimod_does_not_sort_are_refused(run):
    problem = as_problem(dimod.BQM({1: -1, "aux": 2, 0: 3}, {}, 0, "SPIN"))
    with pytest.raises(InputError, match="list them as `labels`"):
        run(problems=problem, samplers={"recorded": {"path": write("1 -1 -1")}})
    results = run(problems=problem, samplers={"recorded": {"path": "input", "labels": [1, "aux", 0]}})
    assert results.sampleset("model", "recorded").first.energy == -6


def test_reads_of_a_qubo_may_have_its_unused_variables(run):
    problem = {"file": {"path": write("p qubo 0 5 1 1\n4 4 -3\n1 4 2\n", "model.qubo")}}
    assert (
        run(problems=problem, samplers={"recorded": {"path": write("10101\n")}})
        .sampleset("file", "recorded")
        .first.energy
        == -3
    )


IMAGES = np.array([[[0, 255], [0, 200]], [[255, 0], [0, 10]], [[0, 0], [255, 255]], [[130, 130], [0, 0]]], np.uint8)
FLAT, CLASSES = IMAGES.reshape(4, 4), np.array([2, 1, 1, 0])


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.astype(np.uint8).tobytes()


def rows(*blocks, header=""):
    return saved(np.savetxt, np.column_stack(blocks), fmt="%s", delimiter=",", header=header, comments="")


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (gzip.compress(idx(IMAGES)), {"label_file": "labels"}),
        (rows(CLASSES, FLAT), {"label_column": 0}),
        (rows(FLAT, np.eye(3, dtype=int)[CLASSES]), {"label_column": [4, 5, 6]}),
        (
            rows([9, 4, 7, 5], FLAT, np.array(list("cbba")), header="serial,a,b,c,d,kind"),
            {"label_column": "Kind", "skip_columns": [0]},
        ),
        (rows(list("wxyz"), FLAT, CLASSES, header="file,a,b,c,d,label"), {"label_column": "label"}),
        (pd.DataFrame(FLAT).assign(label=CLASSES).to_csv(), {"label_column": "label"}),
        ("0101 2\n1000 1\n0011 1\n1100 0\n", {"label_column": 1, "threshold": None}),
    ],
    ids=["idx", "first", "one-hot", "named classes", "file names", "pandas", "bits"],
)
def test_labelled_patterns(run, content, keys):
    write(idx(CLASSES), "labels")
    problem = {"data": write(content), "threshold": 128, "hidden": 2, "epochs": 1} | keys
    patterns = run(problems={"rbm": problem}, samplers={"uniform": {}}).landscape("rbm[epoch=1]").model.patterns
    assert sorted(patterns.tolist()) == sorted(np.column_stack([FLAT > 127, np.eye(3)[CLASSES]]).tolist())


@pytest.mark.parametrize(
    ("content", "threshold", "message"),
    [
        (rows([7, 2, 1, 9], FLAT), 128, r"column 0 \(7, 2, 1, 9, …\) is not like the others"),
        (rows(FLAT / 255, [7, 2, 1, 9]), 0.5, "column 4 .* is not like the others"),
        (rows(FLAT > 0, [7, 2, 1, 9]).replace(b"True", b"1"), None, "column 4 .* is not like the others"),
        (rows(FLAT, np.eye(3, dtype=int)[CLASSES]), 128, "not like the others"),
        ("a,b,c\n0,1,1\n#DIV/0!,0,1\n1,1,0\n", None, "line 3, column 'a': '#DIV/0!' is not a number"),
        ("0101\n111\n", None, r"line 2: 4 bits are expected \(a spreadsheet drops leading zeros"),
        (idx(IMAGES)[:-1], 128, "IDX header promises"),
        (idx(CLASSES), 128, "labels go under label_file"),
    ],
    ids=range(8),
)
def test_odd_patterns_are_asked_about(content, threshold, message):
    with pytest.raises(InputError, match=message):
        PatternFile(threshold=threshold).read(Path(write(content)))
    if "not like" in message and threshold:
        assert PatternFile(threshold=threshold, label_column=[]).read(Path("input")).pixels.shape[1] > 4


@pytest.mark.parametrize("how", ["labels", "one-hot"])
def test_an_imported_rbm_does_its_tasks_as_a_trained_one(run, how):
    trained = {
        "plugin": "rbm",
        "classes": 3,
        "epochs": 400,
        "hidden": 12,
        "patterns": 200,
        "tests": 20,
        "task": "classify",
    }
    suite = {"samplers": {"gibbs": {"reads": 30, "k": 30}}, "metrics": {"classification": {}}}
    before = run(problems={"rbm": trained}, **suite)
    tests = [before.landscape(label) for label in before.manifest["landscapes"]]
    pixels, truth = np.array([list(one.clamps.values()) for one in tests]), before.table("predictions").true_class
    arrays = dict(zip(["weights", "visible_bias", "hidden_bias"], tests[0].model.rbm_arrays(), strict=True))
    if how == "labels":
        np.savez("mine.npz", **arrays, test_patterns=pixels.reshape(-1, 8, 8), test_labels=truth)
    else:
        np.savez("mine.npz", **arrays, patterns=np.column_stack([pixels, np.eye(3)[truth]]))
    imported = {"path": "mine.npz", "classes": 3}
    after = run(problems={"file": imported | {"task": "classify"}}, **suite).table("classification").iloc[0]
    assert after.error_exact == before.table("classification").error_exact[0]
    assert after.error_vote < 0.2
    drawn = run(problems={"file": imported | {"task": "generate"}}, samplers=suite["samplers"], metrics={"images": {}})
    assert drawn.table("images").pixels.str.count("/").eq(7).all()


def test_a_task_without_labels_says_what_to_save(run):
    with pytest.raises(InputError, match="save an array `labels`"):
        run(problems=as_problem(random_rbm(4, 2), task="classify"), samplers={"gibbs": {}})
