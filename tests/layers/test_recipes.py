"""Recipes: each is compared with the same calls, written out by hand for another image."""

import contextlib
import json
from dataclasses import replace
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from napari.layers import Image, Labels
from napari.layers.utils.stack_utils import stack_to_images

import napari_kde as kde
import scenes
from napari_kde.compute.engine.threads import single_threaded
from napari_kde.layers.call import Call
from napari_kde.layers.encoding import decode, encode

A = scenes.blobs((2, 2))[0]
B = 3 * scenes.blobs((2, 3), noise=200, seed=1)[0]


def through_a_file(recipe, folder):
    recipe.save(folder / "recipe.json")
    return kde.Recipe.load(folder / "recipe.json")


def options_of(layer):
    return layer.metadata["napari_kde"]["options"]


def count(layer):
    return kde.object_candidates(kde.bilateral(layer, sigma_spatial=1.5)).labels(split=0.5)


def test_a_saved_recipe_repeats_the_chain_and_changes_no_input(tmp_path):
    recipe = through_a_file(kde.Recipe.of(count(Image(A, name="dna"))), tmp_path)
    other = Image(B, name="other")
    np.testing.assert_array_equal(recipe.run(other).data, count(Image(B)).data)
    assert (recipe.inputs, other.name, other.metadata) == (["dna"], "other", {})
    assert str(recipe).splitlines()[1] == "2. Segment objects: split 0.5"
    assert "kde." not in (tmp_path / "recipe.json").read_text()


def test_automatic_values_are_worked_out_again_unless_frozen(tmp_path):
    example = kde.bilateral(Image(A))
    free = kde.Recipe.of(example)
    assert options_of(free.run(Image(B))) == options_of(kde.bilateral(Image(B)))
    assert options_of(free.run(Image(B))) != options_of(example)
    for recipe in (kde.Recipe.of(example, freeze=True), through_a_file(free, tmp_path).frozen()):
        result = through_a_file(recipe, tmp_path).run(Image(B))
        assert options_of(result) == options_of(example)
        by_hand = kde.bilateral(Image(B), **options_of(example))
        np.testing.assert_array_equal(result.data, by_hand.data)


def test_a_table_s_recipe_has_shared_steps_once_and_the_layers_names(tmp_path):
    def by_hand(values):
        raw = Image(values, name="dna")
        smooth = kde.box(raw, size=3)
        labels = kde.segment_objects(smooth)
        smooth.name = "smooth"
        return kde.measure(labels, raw, smooth)

    recipe = through_a_file(kde.Recipe.of(by_hand(A)), tmp_path)
    assert repr(recipe) == "<Recipe: box, segment_objects, measure>"
    pd.testing.assert_frame_equal(recipe.run(Image(B, name="dna")), by_hand(B))


def test_the_history_survives_a_file_and_can_start_later(tmp_path):
    smooth = kde.box(Image(A), size=5)
    kde.save(smooth, tmp_path / "a.ome.tif")
    (loaded,) = kde.load(tmp_path / "a.ome.tif")
    result = kde.binomial(loaded, size=3)
    assert repr(kde.Recipe.of(result)) == "<Recipe: box, binomial>"
    later = kde.Recipe.of(result, start=loaded).run(Image(B))
    np.testing.assert_array_equal(later.data, kde.binomial(Image(B), size=3).data)
    with pytest.raises(ValueError, match="not made from"):
        kde.Recipe.of(result, start=Image(B))


EDITS = {
    "in place": lambda layer: layer.data.__setitem__((3, 3), 7),
    "replaced": lambda layer: setattr(layer, "data", layer.data[::-1]),
    "moved": lambda layer: setattr(layer, "translate", (0, 4)),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("lazy", [False, True])
def test_an_edit_counts_only_for_what_was_made_after_it(edit, lazy):
    smooth = kde.box(Image(da.from_array(A) if lazy else A, name="a"), size=3)
    before = kde.binomial(smooth, size=3)
    edit(smooth)
    after = kde.binomial(smooth, size=3)
    for result in (smooth, after):
        with pytest.raises(ValueError, match=r"'a box' was (edited|moved) by hand"):
            kde.Recipe.of(result)
    assert kde.Recipe.of(after, ignore_edits=True) == kde.Recipe.of(before)


@pytest.mark.parametrize("threads", [contextlib.nullcontext, single_threaded])
def test_an_edit_shows_in_a_result_whose_checksum_was_begun_early(threads):
    with threads():
        smooth = kde.box(Image(np.tile(A, (20, 20)), name="a"), size=3)
    assert smooth.data.nbytes > 2**21
    assert repr(kde.Recipe.of(smooth)) == "<Recipe: box>"
    smooth.data[-1, -1] += 1
    with pytest.raises(ValueError, match="'a box' was edited"):
        kde.Recipe.of(smooth)


def test_labels_and_calibration_are_set_where_the_user_set_them():
    def by_hand(values):
        smooth = kde.box(Image(values, scale=(1, 0.5, 0.5), units=("pixel", "um", "um")), size=3)
        smooth.axis_labels = ("z", "y", "x")
        return kde.binomial(smooth, size=3)

    stack = np.stack([B, B[::-1], B // 2])
    recipe = kde.Recipe.of(by_hand(np.stack([A] * 5)))
    result = recipe.run(Image(stack))
    np.testing.assert_array_equal(result.data, by_hand(stack).data)
    assert (result.axis_labels[0], result.scale[1]) == ("z", 0.5)
    assert recipe.run(Image(stack, scale=(1, 2, 2), units=("pixel", "nm", "nm"))).scale[1] == 2
    with pytest.raises(ValueError, match=r"has 2 axes \(72 × 108\)"):
        recipe.run(Image(B))


def test_a_layer_that_names_its_axes_in_another_order_keeps_them():
    stack = np.random.default_rng(0).random((2, 5, 9, 9))
    recipe = kde.Recipe.of(kde.box(Image(stack, axis_labels=tuple("tzyx")), size=3))
    other = Image(stack, axis_labels=tuple("ZTYX"))
    np.testing.assert_array_equal(recipe.run(other).data, kde.box(other, size=3).data)
    with pytest.warns(UserWarning, match="marked as channel, and is taken for time"):
        recipe.run(Image(stack, axis_labels=tuple("czyx")))


@pytest.mark.parametrize(("axis", "index"), [(0, 1), (1, 2), (1, 0), (3, 1)])
@pytest.mark.parametrize("filter_first", [False, True])
def test_a_split_and_renamed_channel_is_found_in_another_stack(axis, index, filter_first):
    def by_hand(values):
        stack = Image(values, rgb=False)
        stack = kde.box(stack, size=3) if filter_first else stack
        channel = stack_to_images(stack, axis)[index]
        channel.name = "dna"
        return kde.binomial(channel, size=3)

    example, other = (np.random.default_rng(n).random((2, 3, 5, 6)) for n in (0, 1))
    result = kde.Recipe.of(by_hand(example)).run(Image(other, rgb=False))
    np.testing.assert_array_equal(result.data, by_hand(other).data)


@pytest.mark.parametrize(
    "crop", [np.s_[:8], np.s_[8:], np.s_[:8, :8], np.s_[:, :8], np.s_[::2, ::2]]
)
@pytest.mark.parametrize("shape", [(16, 16), (2, 16, 16)])
def test_a_crop_is_not_taken_for_a_channel(shape, crop):
    plane = np.zeros(shape).reshape(-1, 16, 16)[0]
    recipe = kde.Recipe.of(kde.box(Image(plane[crop]), size=3))
    assert recipe.document.inputs[0].channel is None


def test_a_table_that_was_filtered_by_hand_is_not_silently_repeated_whole():
    table = kde.measure(kde.segment_objects(Image(A)))
    some = table[table["index"] > 1]
    with pytest.raises(ValueError, match="rows or columns were changed by hand"):
        kde.Recipe.of(some)
    assert kde.Recipe.of(some, ignore_edits=True) == kde.Recipe.of(table)


def test_a_registration_is_found_again_unless_it_came_from_elsewhere():
    image = scenes.texture((64, 64))
    fixed = Image(image, name="fixed")
    moving = Image(np.roll(image, 2, 0), name="moving")
    backwards = Call.of(kde.register, moving, fixed, model="translation")
    found = Call.of(kde.Registration.inverse, backwards).run()
    recipe = kde.Recipe.of(kde.resample(moving, found, onto=fixed))
    assert [(x.name, x.reference) for x in recipe.document.inputs] == [
        ("moving", False),
        ("fixed", True),
    ]
    result = recipe.run(Image(np.roll(image, -5, 1)), fixed)
    np.testing.assert_allclose(result.data[8:-8, 8:-8], image[8:-8, 8:-8], atol=0.1)
    with pytest.warns(UserWarning, match="same transform"):
        constant = kde.Recipe.of(kde.resample(moving, replace(found), onto=fixed))
    assert "same transform" in str(constant)


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda: kde.Recipe.of(Image(A, name="raw")), "'raw' is not a result"),
        (lambda: kde.Recipe.of(A), "not from ndarray"),
        (lambda: kde.Recipe.of(kde.box(Image(A), mask=A > 0)), "mask of box.*as a layer"),
        (lambda: kde.Recipe.of(kde.box(Image(A))).run(A), "a layer for each"),
        (lambda: kde.Recipe.of(kde.box(Image(A))).run(Labels(A)), "needs Image"),
    ],
)
def test_a_bad_request_names_its_cause(job, message):
    with pytest.raises((TypeError, ValueError), match=message):
        job()


@pytest.fixture(scope="module")
def text():
    recipe = kde.Recipe.of(kde.binomial(kde.box(Image(A, name="µ"), size=3), size=5))
    return json.dumps(json.loads(recipe.document.to_json()), ensure_ascii=False)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "version 2.*Upgrade"),
        ('"version": 1', '"version": "1"', '"version" must be 1'),
        ("napari-kde recipe", "napari-kde registration", "not a recipe"),
        ('"results"', '"results', "not JSON.*column"),
        ('"freeze": false', '"freeze": "no"', "freeze.*boolean"),
        ('"freeze"', '"frezee"', "freeze.*required"),
        ('"box"', '"sharpen"', "step 1: 'sharpen' is not an operation"),
        ('"box"', '"samples.nuclei"', "not an operation"),
        ('"box"', '"save"', "cannot be a step"),
        ('"box"', '"compute.box"', "cannot be a step"),
        ('"size": 5', '"size": 4', "step 2: size must be odd"),
        ('"size": 5', '"size": "5"', "step 2: size must be a whole number"),
        ('"size": 5', '"sizes": 5', "no option 'sizes'"),
        ('"size": 5', '"size": 5, "size": 7', "'size' twice"),
        ('{"step": 1}', '{"step": 2}', "no earlier step 2"),
        ('{"input": "µ"}', '{"input": "b"}', "no input 'b'"),
        ('"layer": {"step": 1}, ', "", "needs the argument 'layer'"),
        ('"pixel"]', '"pixle"]', "'pixle' is not a known unit"),
        ('"name": "binomial"', '"name": "../a"', "results > 1 > name"),
        ("[1.0, 1.0]", "[1, 0]", "scale of input 'µ' is 0"),
    ],
)
def test_a_damaged_or_newer_recipe_is_refused_with_the_cause(text, old, new, message, tmp_path):
    assert old in text
    (tmp_path / "a.json").write_text(text.replace(old, new), "utf-8")
    with pytest.raises(ValueError, match=f"a.json cannot be loaded: .*{message}"):
        kde.Recipe.load(tmp_path / "a.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_loads_as_editors_save_it(text, encoding, tmp_path):
    (tmp_path / "a.json").write_text(text + "\r\n", encoding)
    assert kde.Recipe.load(tmp_path / "a.json").inputs == ["µ"]


def test_the_manual_s_file_loads_in_any_order_of_keys(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text("utf-8")
    content = json.loads(page.partition("```json")[2].partition("```")[0])
    (tmp_path / "a.json").write_text(json.dumps(content, sort_keys=True))
    labels = kde.Recipe.load(tmp_path / "a.json").run(Image(B))
    assert (labels.data.max(), labels.scale.tolist()) == (6, [0.5, 0.5])


_WORDS = st.sampled_from(["", 'µ"', "float", "slice", "mapping"])
_SCALARS = st.none() | st.integers() | _WORDS | st.floats(allow_nan=False) | st.slices(9)


@given(st.recursive(_SCALARS, lambda x: st.lists(x) | st.dictionaries(_WORDS, x), max_leaves=6))
def test_any_argument_comes_back_from_json(value):
    assert decode(json.loads(json.dumps(encode(value), allow_nan=False))) == value
