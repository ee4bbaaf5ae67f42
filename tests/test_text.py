import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import norm

import unigo
from unigo import text
from unigo.text.adapting import Head
from unigo.text.classifier import Classifier
from unigo.text.probe import Probe
from unigo.text.samples import AGAINST, CLASSES, FAVOUR, NONE, read_sample
from unigo.text.scoring import score
from unigo.text.zero_shot import Classification, Encoding

# Written by unigo 0.1.0, with a labeller named "keywords" and with the small model.
RELEASED_STORE = Path(__file__).parent / "stored" / "format_1" / "labels.sqlite"
TRAM = ["I fully support the tram.", "I oppose the tram. Scrap it.", "My soup recipe needs salt."]

POSTS = """\
id,Author,Created at,Text,reply_to,repost_of,bot_score
1,ann,2024-03-01 09:00,"Yes, build it",bob,,0.1
2,ann,2024-03-02 09:00,Great FOOTBALL match,,,0.1
3,ann,2024-03-03 09:00,Footballers back it too,bob,,0.1
4,bob,2024-03-01 10:00,"No,
never",,ann,0.2
5,bob,2024-03-09 10:00,Still no,cat,,0.99
6,bot,2024-03-01 11:00,Click here,ann,,0.9
7,shop,2024-03-01 12:00,Sale,ann,,
8,cat,2024-03-01 13:00,Hello,,,0
9,cat,2024-03-02 13:00,Anyone?,,,0
10,dan,2024-03-09 14:00,Late,ann,,0
"""
FILTERS = {
    "drop_accounts": "shop",
    "most_bot_score": 0.8,
    "off_topic": ["football"],
    "cutoff": "2024-03-05",
}


@pytest.fixture
def posts(tmp_path):
    (tmp_path / "posts.csv").write_text(POSTS)
    return text.read_posts(tmp_path / "posts.csv")


def test_each_step_is_counted_and_later_posts_decide_nothing(posts):
    selection = text.select(posts, **FILTERS)
    assert selection.funnel["users removed"].tolist() == [0, 1, 1, 0, 1, 1]
    assert selection.funnel["posts removed"].tolist() == [0, 1, 1, 1, 1, 2]
    assert selection.edges.to_numpy().tolist() == [
        ["ann", "bob", pd.Timestamp("2024-03-01 09:00"), 1],
        ["ann", "bob", pd.Timestamp("2024-03-03 09:00"), 1],
        ["bob", "ann", pd.Timestamp("2024-03-01 10:00"), 1],
    ]
    assert selection.posts.text.tolist() == [
        "Yes, build it",
        "Footballers back it too",
        "No,\nnever",
        "Still no",
    ]
    assert selection.edges.equals(text.select(posts[posts.time < "2024-03-05"], **FILTERS).edges)


def test_the_saved_files_read_back_with_no_stance_as_silence(posts, tmp_path):
    files = text.select(posts, **FILTERS).save(tmp_path, [1, np.nan, 0, 0.25])
    panel = unigo.read(*files, step="4D", directed=True)
    assert_array_equal(panel.values, [[1, 0], [np.nan, np.nan], [np.nan, 0.25]])
    assert panel.notes["blank opinions"] == 1


def test_keywords_match_whole_words_or_scripts_without_spaces():
    posts = pd.DataFrame(
        {
            "user": "a",
            "time": 0,
            "text": ["c++ tips", "今天看足球了", "#Ads", "roads"],
            "reply_to": "b",
        }
    )
    posts = pd.concat([posts, posts.tail(1).assign(user="b")], ignore_index=True)
    assert (
        text.select(text.read_posts(posts), off_topic=["C++", "足球", "ads"]).posts.text.tolist()
        == ["roads"] * 2
    )


def test_keywords_come_from_before_the_cutoff(posts):
    pytest.importorskip("sklearn", reason='needs the "text" extra')
    assert (
        "late" in text.keywords(posts).index
        and "late" not in text.keywords(posts, cutoff="2024-03-05").index
    )


def test_what_cannot_be_selected_is_named(posts):
    with pytest.raises(ValueError, match="no column for the reply_to"):
        text.read_posts(posts[["user", "time", "text"]])
    with pytest.raises(ValueError, match="not posts' ids"):
        text.select(posts.assign(reply_to="1", repost_of="2"))
    with pytest.raises(ValueError, match="4 posts were selected and there are 10 stances"):
        text.select(posts, **FILTERS).table(np.zeros(10))


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"least_posts": 9}, r"quiet users removed everyone.*least_posts.*quiet users +0 +0 +6"),
        ({"most_bot_score": -1, "drop_accounts": "shop"}, "bots removed everyone"),
        ({"drop_accounts": ["@Ann", "cat"]}, "listed accounts left no user who is tied"),
        ({"drop_accounts": ["shpo"]}, "names .shpo., who is not in the posts; did you mean .shop."),
        ({"least_posts": 3}, "quiet users left no user who is tied"),
        ({"cutoff": "2024-03-01 09:30"}, "reposts another before the cutoff"),
        ({"cutoff": "2023-01-01"}, "no post is before the cutoff.*from 2024-03-01"),
        ({"cutoff": "03/04/2024"}, "write the cutoff as"),
        ({"cutoff": "2024-13-45"}, "write the cutoff as"),
        ({"cutoff": "2024-03-05T00:00Z"}, "no time zone"),
    ],
)
def test_a_filter_that_leaves_nothing_is_named(posts, filters, message):
    with pytest.raises(ValueError, match=f"(?s){message}"):
        text.select(posts, **filters)


def test_day_numbers_work_and_are_never_taken_for_dates(posts):
    days = text.read_posts(posts.assign(time=posts.time.dt.day))
    selection = text.select(days, **FILTERS | {"cutoff": "5"})
    assert selection.edges.time.tolist() == [1, 3, 1] and selection.count_steps(1) == 9
    with pytest.raises(ValueError, match="numbers, from 1 to 9, not dates; use step=1"):
        selection.count_steps("1D")
    with pytest.raises(ValueError, match="not dates; make the cutoff such a number"):
        text.select(days, **FILTERS)


def test_a_handle_finds_its_user_unless_it_could_be_two():
    users = ["ann", "@bob", "Cat", "cat", "dan"]
    table = {
        "user": users,
        "time": 1,
        "text": "",
        "reply_to": ["bob", "@Ann", "cat", "@dan", "CAT"],
    }
    found = text.read_posts(pd.DataFrame(table)).reply_to
    assert found.tolist() == ["@bob", "ann", "cat", "dan", "CAT"]


AWKWARD = st.lists(
    st.lists(st.sampled_from([*'a é;,|\t\n"=@-😀', "# ", "NA", "user", "text"]), max_size=12).map(
        "".join
    ),
    min_size=4,
    max_size=4,
)


@settings(max_examples=12)
@given(AWKWARD)
def test_any_text_is_saved_beside_its_stance_and_changes_no_opinion(tmp_path_factory, texts):
    table = {"user": list("abab"), "time": [1, 1, 2, 2], "text": texts, "reply_to": list("baba")}
    selection = text.select(text.read_posts(pd.DataFrame(table)))
    files = selection.save(tmp_path_factory.mktemp("saved"), [1, 0, np.nan, 0.5], "the tram")
    assert_array_equal(unigo.read(*files).values, [[1, 0], [np.nan, 0.5]])
    saved = pd.read_csv(files[1], na_filter=False, dtype=str)
    assert saved.text.str.removeprefix("'").tolist() == texts and set(saved.target) == {"the tram"}
    assert not saved.text.str.match(r"\s*[=@-]").any()


def test_labelling_resumes_and_never_mixes_labellers(tmp_path):
    texts, seen = ["a", "bb", "", "ccc", "a", "dddd", "?"], []

    def by_length(batch):
        seen.extend(batch)
        if "ccc" in batch and seen.count("ccc") == 1:
            raise KeyboardInterrupt
        return [np.nan if each == "?" else len(each) / 10 for each in batch]

    options = {"store": tmp_path / "labels.sqlite", "batch_size": 2}
    with pytest.raises(KeyboardInterrupt):
        text.label(texts, by_length, name="length", **options)
    assert_array_equal(
        text.label(texts, by_length, name="length", **options),
        [0.1, 0.2, np.nan, 0.3, 0.1, 0.4, np.nan],
    )
    assert sorted(seen) == ["?", "a", "bb", "bb", "ccc", "ccc", "dddd"]
    assert text.label(["a"], lambda batch: [1], name="other", **options).tolist() == [1]
    with pytest.raises(ValueError, match="pass name="):
        text.label(texts, by_length, **options)


def test_a_long_job_says_how_long_it_will_take_before_most_of_it(monkeypatch, capsys):
    texts = [f"{number:0{10 + number % 200}}" for number in range(6400)]
    clock, said_at = [0.0], []

    def slow(batch):
        clock[0] += 60 * (not clock[0]) + sum(0.2 + len(each) / 100 for each in batch)  # it loads
        said_at.append("".join(capsys.readouterr()))
        return [1] * len(batch)

    monkeypatch.setattr("unigo.text.labelling.time.perf_counter", lambda: clock[0])
    text.label(texts, slow)
    assert f"6,400 texts will take about {clock[0] / 3600:.1f} hours" in said_at[2]


@pytest.mark.parametrize("labeller", [lambda batch: [0.5], lambda batch: [-1, 1]])
def test_a_labeller_that_breaks_the_contract_is_refused(labeller):
    with pytest.raises(ValueError, match="a number from 0 to 1"):
        text.label(["a", "b"], labeller)


def test_a_real_small_model_tells_support_from_opposition(small_model):
    labeller = text.ZeroShot("the tram", model=small_model)
    favour, against, neither = text.label(TRAM, labeller)
    assert favour > 0.8 and against < 0.2 and np.isnan(neither)
    assert labeller([]).shape == (0,)
    lenient = text.ZeroShot("the tram", small_model, least_relevance=1e-6)
    assert np.isnan(lenient(["@ann https://example.org", "?!", TRAM[2]])).tolist() == [1, 1, 0]


def test_the_shortcuts_give_what_the_plain_model_gives(small_model, monkeypatch):
    import torch
    import transformers

    monkeypatch.setattr(Classifier, "precision", "float32")
    monkeypatch.setattr("unigo.text.classifier.BATCH_TOKENS", 450)
    texts = [TRAM[0], " ".join(TRAM * 7), TRAM[1], f"@ann {TRAM[0]} https://example.org", TRAM[2]]
    labeller = text.ZeroShot("the tram", small_model, side_weight=0.25)
    tokenizer = transformers.AutoTokenizer.from_pretrained(small_model)
    plain = transformers.AutoModelForSequenceClassification.from_pretrained(small_model)

    @torch.inference_mode()
    def chance(post, claim):
        tokens = tokenizer(post, claim.format("the tram"), return_tensors="pt")
        return plain(**tokens).logits.double().softmax(1)[0, plain.config.label2id["entailment"]]

    claims = labeller.support, labeller.oppose, labeller.relevant
    cleaned = [*texts[:3], TRAM[0], TRAM[2]]
    favour, against, relevant = np.array([[chance(t, c) for t in cleaned] for c in claims])
    odds = np.array([relevant, np.maximum(favour, against)])
    reading = labeller.encode(texts)
    assert_allclose(reading.side, np.log(favour / against), atol=2e-3)
    assert_allclose(reading.relevance, [0.75, 0.25] @ np.log(odds / (1 - odds)), atol=2e-3)
    assert_allclose(reading.features[2], labeller.encode([TRAM[1]]).features[0], atol=2e-3)


@pytest.fixture
def small_probe(small_model, monkeypatch):
    """A random probe that claims to have been learnt on the small model."""
    weights = np.random.default_rng(0).normal(size=(768, 2)) / 10
    probe = Probe(weights, np.array([0.5, 9]), 5, [Classifier(small_model).version])
    monkeypatch.setattr("unigo.text.zero_shot.shipped_probe", lambda: probe)
    monkeypatch.setattr("unigo.text.zero_shot.FAMILY", small_model)
    return probe


def test_one_pass_gives_the_probe_the_plain_models_states(small_model, small_probe, monkeypatch):
    import transformers

    monkeypatch.setattr(Classifier, "precision", "float32")
    labeller = text.ZeroShot("the tram", small_model)
    tokenizer = transformers.AutoTokenizer.from_pretrained(small_model)
    plain = transformers.AutoModelForSequenceClassification.from_pretrained(small_model)
    three_passes = replace(labeller, one_pass=False)
    before = three_passes.stance(TRAM)
    for post, side in zip(TRAM, labeller.encode(TRAM).side, strict=True):
        tokens = tokenizer(post, labeller.support.format("the tram"), return_tensors="pt")
        states = plain(**tokens, output_hidden_states=True).hidden_states[5][0].detach().numpy()
        claim = states[len(tokenizer(post).input_ids) :]
        features = np.append(claim.mean(axis=0), states.mean(axis=0))
        assert side == pytest.approx(features @ small_probe.weights[:, 0] + 0.5, abs=2e-3)
    assert_array_equal(three_passes.stance(TRAM), before)  # the network has its layers back
    assert np.isnan(labeller(["https://example.org"])).all() and labeller([]).shape == (0,)


def test_the_probe_serves_only_the_model_and_claims_that_it_learnt(small_model, small_probe):
    assert text.ZeroShot("the tram", small_model, least_relevance=0.2).probe is small_probe
    for change in {"oppose": "Down with {}."}, {"side_weight": 0}, {"one_pass": False}:
        assert text.ZeroShot("the tram", small_model, **change).probe is None
    small_probe.versions[0] = "another commit"
    assert text.ZeroShot("the tram", small_model).probe is None


def test_labels_stored_from_three_passes_serve_one_pass(small_model, small_probe, tmp_path):
    fast = text.ZeroShot("the tram", small_model)
    slow = replace(fast, one_pass=False)
    assert slow.name == (  # as release 0.2.0 filed them
        f"ZeroShot(target='the tram', model='{small_model}', least_relevance=0.03, support='The "
        "author of this text is in favor of {}.', oppose='The author of this text is against {}.', "
        "relevant='This text expresses an opinion related to {}.', side_weight=0.5) at "
        f"{slow.classifier.version} in {slow.classifier.precision}"
    )
    store = tmp_path / "labels.sqlite"
    stored = text.label(TRAM[:2], slow, store=store)
    assert_array_equal(text.label(TRAM, fast, store=store), [*stored, *fast(TRAM[2:])])
    assert_array_equal(text.label(TRAM[2:], slow, store=store), slow(TRAM[2:]))  # not the reverse


def test_the_store_tells_revisions_and_precisions_apart(tmp_path, monkeypatch):
    def name(weights, precision="float32", **options):
        (tmp_path / "model.safetensors").write_bytes(weights)
        monkeypatch.setattr(Classifier, "precision", precision)
        return text.ZeroShot("the tram", tmp_path, **options).name

    assert name(b"a") == name(b"a", device="cpu")
    assert len({name(b"a"), name(b"b"), name(b"a", "bfloat16"), name(b"a", side_weight=1)}) == 4


def test_a_hub_models_name_holds_its_commit(small_model):
    commit = text.ZeroShot("the tram", small_model).name.split()[-3]
    assert len(bytes.fromhex(commit)) == 20


def test_named_labels_stored_by_the_first_release_still_open(tmp_path):
    store = shutil.copy(RELEASED_STORE, tmp_path)
    stances = text.label(["no", "?", "yes"], pytest.fail, store=store, name="keywords")
    assert_array_equal(stances, [0.25, np.nan, 1])


def test_its_zero_shot_labels_are_taken_up_only_if_the_model_still_gives_them(
    small_model, tmp_path, monkeypatch
):
    def after(change):
        store = shutil.copy(RELEASED_STORE, tmp_path)
        with closing(sqlite3.connect(store)) as labels, labels:
            labels.execute(f"UPDATE stance SET value = {change}")
        return text.label(TRAM, labeller, store=store)

    labeller = text.ZeroShot("the tram", model=small_model)
    released = [0.999842643737793, 0.00037916688597761095, np.nan]
    assert_allclose(after("1 - value"), released, atol=0.01)
    assert_array_equal(after("value"), released)
    monkeypatch.setattr(text.ZeroShot, "encode", pytest.fail)
    assert_array_equal(text.label(TRAM, labeller, store=tmp_path / "labels.sqlite"), released)


@given(AWKWARD, st.sampled_from(",;\t"))
def test_a_sample_comes_back_whole_from_a_spreadsheet(tmp_path_factory, texts, separator):
    texts = [f"{each}{number}x".strip() for number, each in enumerate(texts)]
    path = text.save_sample(texts * 2, tmp_path_factory.mktemp("sample") / "sample.csv")
    sheet = pd.read_csv(path, dtype=str, na_filter=False)
    sheet["label"] = ["In favor ", "", "AGAINST", "off-topic"]
    sheet.to_csv(path, sep=separator, index=False)
    found, classes = read_sample(path)
    assert found == sheet.text.str.removeprefix("'")[[0, 2, 3]].tolist()
    assert set(found) < set(texts) and classes.tolist() == [FAVOUR, AGAINST, NONE]


def test_a_sample_is_random_and_never_overwrites_labels(tmp_path):
    texts = [f"post {number:03}" for number in range(500)]
    small, large = (
        pd.read_csv(text.save_sample(texts, tmp_path / f"{count}.csv", count)).text
        for count in (50, 100)
    )
    assert small.equals(large[:50]) and 30 < (large < "post 250").sum() < 70
    with pytest.raises(FileExistsError, match="may hold your labels"):
        text.save_sample(texts, tmp_path / "50.csv")
    with pytest.raises(ValueError, match="no labels yet"):
        read_sample(tmp_path / "50.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,label\na,pro\nb,0", "row 3: the label '0' is not favour, against or none"),
        ("text,label\na,pro\nb,con\na,con", "row 4: .* differs from this text's earlier label"),
        ("text,label\n,pro", "has no text"),
        ("text,mine\na,pro", "needs the columns text and label"),
    ],
)
def test_unclear_labels_are_refused(tmp_path, content, message):
    (tmp_path / "labels.csv").write_text(content)
    with pytest.raises(ValueError, match=message):
        read_sample(tmp_path / "labels.csv")


def test_agreement_matches_scikit_learn_for_any_function():
    metrics = pytest.importorskip("sklearn.metrics", reason='needs the "text" extra')
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=200)
    stances = expit(classes - 1.5 + rng.normal(size=200)).round(1)
    stances[rng.random(200) < np.where(classes == NONE, 0.7, 0.2)] = np.nan
    labels = pd.DataFrame({"text": range(200), "label": np.take(CLASSES, classes)})
    found = text.agreement(lambda batch: stances[[int(each) for each in batch]], labels).value
    said, sided = np.where(np.isnan(stances), NONE, 1 + (stances > 0.5)), classes != NONE
    expected = {
        "AUC": metrics.roc_auc_score(classes[sided], np.nan_to_num(stances[sided], nan=0.5)),
        "stances dropped": np.isnan(stances[sided]).mean(),
        "silence caught": np.isnan(stances[~sided]).mean(),
        "accuracy": metrics.accuracy_score(classes, said),
        "macro-F1": metrics.f1_score(classes, said, average="macro"),
        "kappa": metrics.cohen_kappa_score(classes, said),
    }
    assert found[list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize("gap", [1, 3.5])
def test_the_intervals_cover_even_when_a_labeller_is_nearly_perfect(gap, monkeypatch):
    monkeypatch.setattr("unigo.text.scoring.DRAWS", 500)
    rng = np.random.default_rng(1)

    def scores(count):
        classes = rng.choice(3, count, p=[0.25, 0.6, 0.15])
        side, relevance = gap * (np.array([classes == FAVOUR, classes != NONE]) - 0.5)
        noise = rng.normal(size=(2, count))
        return score(classes, Classification(expit(side + noise[0]), relevance + noise[1] < 0))

    truth = scores(200_000).value
    assert truth["AUC"] == pytest.approx(norm.cdf(gap / 2**0.5), abs=0.005)
    covered = [(t.lower <= truth) & (truth <= t.upper) for t in map(scores, [60] * 150)]
    assert np.mean(covered, axis=0).min() > 0.89


class Simulated(text.ZeroShot):
    """Reads a post, which is a number, with much noise. Its features may hold the class."""

    name = "simulated"

    def encode(self, texts):
        classes = np.array([int(each) % 3 for each in texts])
        noise = np.array([np.random.default_rng(int(each)).normal(size=302) for each in texts])
        signal = np.eye(3)[classes].repeat(100, axis=1) * (self.target == "learnable")
        side, relevance = 2 * (classes == FAVOUR) - 1, 2 * (classes != NONE) - 4.5
        return Encoding(side + 2 * noise[:, 0], relevance + 2 * noise[:, 1], noise[:, 2:] + signal)


def numbered(*span):
    numbers = np.arange(*span)
    return pd.DataFrame({"text": numbers.astype(str), "label": np.take(CLASSES, numbers % 3)})


@pytest.mark.parametrize(("target", "least", "most"), [("learnable", 0.9, 1), ("noise", 0.45, 0.7)])
def test_adapting_learns_what_is_there_and_scores_itself_honestly(target, least, most):
    adapted = text.adapt(Simulated(target), numbered(100))
    on_others = text.agreement(adapted, numbered(100, 1000)).value["macro-F1"]
    own = adapted.scores.loc["adapted", "macro-F1"]
    assert least <= on_others <= most and own.lower - 0.02 < on_others < own.upper + 0.02
    assert adapted.scores.loc["zero-shot"].equals(text.agreement(Simulated(target), numbered(100)))
    with pytest.raises(ValueError, match="learnt from 10 of these texts"):
        text.agreement(adapted, numbered(90, 200))


def test_a_rare_class_counts_for_as_much_as_a_common_one():
    labels = numbered(600)
    few_silent = labels[(labels.label != "none") | (labels.index < 90)]
    labeller, classes = Simulated("noise"), few_silent.index.to_numpy() % 3
    encoding = labeller.encode(few_silent.text)._replace(features=np.zeros((len(classes), 1)))
    found = score(classes, Head(labeller, encoding, classes).classify(encoding)).value
    assert found["silence caught"] == pytest.approx(1 - found["stances dropped"], abs=0.2)


def test_an_adapted_label_does_not_depend_on_the_other_texts_in_its_batch():
    adapted = text.adapt(Simulated("learnable"), numbered(60))
    others = numbered(60, 120).text
    assert_allclose(adapted(others[2::3]), adapted(others)[2::3])


def test_other_labels_make_another_labeller_and_a_missing_class_does_no_harm():
    labeller, labels, others = Simulated("learnable"), numbered(60), numbered(60, 200).text
    sided = text.adapt(labeller, labels[labels.label != "none"])
    assert_array_equal(np.isnan(sided(others)), np.isnan(labeller(others)))
    assert sided.scores.loc["adapted", "silence caught"].isna().all()
    assert (
        sided.name != text.adapt(labeller, labels).name == text.adapt(labeller, labels[::-1]).name
    )
    with pytest.raises(ValueError, match="needs 20 labels"):
        text.adapt(labeller, labels[:5])


def test_a_real_small_model_learns_the_invented_posts(small_model, tmp_path):
    posts = text.read_posts(text.INVENTED_POSTS).text.drop_duplicates()
    labeller = text.ZeroShot("the tram line", small_model)
    # Labels that the zero-shot model cannot know: to this researcher, all talk of trams is support.
    labels = pd.DataFrame(
        {"text": posts, "label": np.where(posts.str.contains("tram"), "for", "none")}
    )
    adapted = text.adapt(labeller, labels)
    accuracy = adapted.scores.value[:, "accuracy"]
    assert accuracy["adapted"] > accuracy["zero-shot"] + 0.1
    stances = text.label(TRAM, adapted, store=tmp_path / "labels.sqlite")
    assert stances[0] > 0.5 and np.isnan(stances[2])
