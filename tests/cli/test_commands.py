import gzip
import json
import os
import pty
import re
import subprocess
import sys

import pytest

from tests.helpers import (
    DATA,
    DEMO,
    DEV_SOURCES,
    STORED,
    TFAF,
    log_rows,
    run_process,
    tiny_settings,
    write_lines,
)
from tfaf import Translator
from tfaf.storage.run import RunDirectory

pytestmark = pytest.mark.integration

MODEL = f"--model={STORED}/subwords"
CTRANSLATE2 = DATA / "format-2" / "ctranslate2"  # A process starts on it without TensorFlow.
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def test_the_demo_learns_and_uses_both_passes(tfaf, tmp_path):
    shorter = ["--set=train.pretrain_epochs=2", "--set=train.epochs=1"]
    averaged = "--set=train.teacher_checkpoint=average"
    printed = tfaf("train", "--config=demo", f"--run_dir={tmp_path}", *shorter, averaged)
    for part in ("teacher (tf)", "student (aaf)", "test BLEU", "translation:", "tfaf translate"):
        assert part in printed
    teacher_bleu = RunDirectory(tmp_path).checkpoints("main").latest().progress.teacher_bleu
    assert f"dev BLEU {teacher_bleu:.2f}" in printed.splitlines()[0]
    *_, trained, validated = log_rows(tmp_path)
    assert validated["dev_bleu"] > 50
    assert 0 < trained["pass_a_differs_share"] < trained["pass_a_share"] < 1
    assert "already finished" in tfaf("train", f"--run_dir={tmp_path}")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["train", "--help"],
        ["translate", "--help"],
        ["train", "--run_dir=x", "--set=a=1"],
    ],
)
def test_help_and_bad_settings_do_not_import_tensorflow(arguments):
    script = "import sys; sys.modules['tensorflow'] = None; import tfaf.__main__"
    done = run_process([sys.executable, "-c", script, *arguments])
    assert done.stderr == "" if "--help" in arguments else done.stderr.startswith("tfaf: unknown")
    assert bool(done.stdout) == (done.returncode == 0) == ("--help" in arguments)


def test_a_released_ctranslate2_export_keeps_tags_without_tensorflow():
    pytest.importorskip("ctranslate2")
    script = "import sys; sys.modules.update(tensorflow=None, keras=None); import tfaf.__main__"
    flags = [f"--model={CTRANSLATE2}", "--format=jsonl", "--alignments"]
    line = "The <b>cat</b> finds the key."
    done = run_process([sys.executable, "-c", script, "translate", *flags], input=line)
    assert (done.returncode, done.stderr) == (0, "")
    (best,) = json.loads(done.stdout)["hypotheses"]
    assert re.fullmatch("[^<>]*<b>[^<>]+</b>[^<>]*", best["text"])
    assert len(best["alignment"].split()) == len(best["text"].split())


def test_the_help_of_export_has_no_flag_that_it_refuses():
    printed = run_process([*TFAF, "export", "--help"]).stdout
    assert "--beam_size" in printed
    assert not [flag for flag in ("--sample", "--top_k", "--temperature") if flag in printed]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dance"], "unknown command dance"),
        (["train"], "--run_dir is missing"),
        (["train", "--run_dir=x", "--epochs=3"], "epochs"),
        (["prepare"], "no training data"),
        (["translate", MODEL, "file.txt"], "unexpected argument file.txt"),
        (["translate", "--model=nowhere"], "nowhere is neither"),
        (["translate", MODEL, "--input=absent.txt"], "cannot read absent.txt"),
        (["translate", MODEL, "--batch_size=0"], "batch_size"),
        (["translate", MODEL, "--beam_size=0"], "beam_size cannot be 0"),
        (["translate", MODEL, "--n_best=2"], "--beam_size=2"),
        (["translate", MODEL, "--top_k=2"], "add --sample"),
        (["translate", MODEL, "--sample", "--beam_size=2"], "drop --beam_size or --sample"),
        (["evaluate", MODEL, "--source=a"], "--reference is missing"),
        (["export", MODEL, "--output_dir=x", "--sample"], "greedy or beam"),
        (["export", MODEL, "--output_dir=x", "--top_k=2"], "drop --top_k"),
        (["export", MODEL, "--output_dir=x", "--format=ctranslate2"], "this model is recurrent"),
        (["export", MODEL, "--output_dir=x", "--quantization=int8"], "add --format=ctranslate2"),
        (["translate", MODEL, "--beam_size=10000000000"], "equal to 1000"),
        (["translate", MODEL, "--sample", "--n_best=1000000000"], "equal to 1000"),
        (["translate", MODEL, "--batch_size=1000000000"], "10000"),
        (["translate", MODEL, "--alignments"], "add --format=jsonl"),
        (["translate", MODEL, "--glossary=absent.tsv"], "cannot read absent.tsv"),
        (["translate", MODEL, "--output=new/x.zip"], "end it in .gz"),
        (["align", MODEL, "--source=a", "--gold=b"], "--target is missing"),
    ],
)
def test_a_mistake_is_one_line(tfaf, stored_translator, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in tfaf(*arguments, fails=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["train.fr", "dev.en"])
@pytest.mark.parametrize(
    ("content", "message"), [(None, "cannot read"), (b"one\n", "unequal"), (b"caf\xe9", "line 1")]
)
def test_bad_data_stops_a_run_before_it_starts(tfaf, name, content, message, tmp_path):
    settings = tiny_settings(tmp_path)
    (tmp_path / name).unlink() if content is None else (tmp_path / name).write_bytes(content)
    refusal = tfaf("train", f"--config={settings}", f"--run_dir={tmp_path}/run", fails=True)
    assert message in refusal
    assert name in refusal
    assert not (tmp_path / "run").exists()


def test_prepare(tfaf, tmp_path, caplog):
    settings = tiny_settings(tmp_path)
    write_lines(tmp_path / "train.en", ["a b", "a", "", "a b c d"])
    write_lines(tmp_path / "train.fr", ["x", "x y", "x", "x"])
    write_lines(tmp_path / "dev.en", ["a b", "a", "q q q"])
    write_lines(tmp_path / "dev.fr", ["x", "y", "x"])
    printed = tfaf("prepare", f"--config={settings}", "--set=data.max_length=3")
    assert "2 training pairs; dropped 1 with an empty side and 1 over" in printed
    assert "2 sources, 1 with the same target" in printed
    assert "source tokens: mean 2.0, 95% within 3, longest 3; 50.00% unknown" in printed

    sources, targets = zip(*DEMO["train"][:600], strict=True)
    write_lines(tmp_path / "train.en", sources)
    for lines, slipped in ((targets, False), ([*targets[:300], *targets[301:], "fin"], True)):
        write_lines(tmp_path / "train.fr", lines)
        tfaf("prepare", f"--config={settings}")
        assert ("stop matching near line 3" in caplog.text) == slipped


def test_translate_score_and_evaluate_agree(tfaf, stored_translator, tmp_path):
    lines = [DEV_SOURCES[0], "", *DEV_SOURCES[1:9]]
    source = tmp_path / "entrée.gz"
    source.write_bytes(gzip.compress("\r\n".join(lines).encode("utf-16")))
    flags = ["translate", MODEL, f"--input={source}", "--encoding=utf-16", "--beam_size=2"]
    rows = list(map(json.loads, tfaf(*flags, "--n_best=2", "--format=jsonl").splitlines()))
    assert [row["source"] for row in rows] == lines
    assert rows[1]["hypotheses"] == [{"text": "", "score": 0, "confidence": 1, "warnings": []}]
    best = [row["hypotheses"][0] for row in rows]
    assert tfaf(*flags, "--n_best=2").splitlines()[::2] == [each["text"] for each in best]

    source, target = write_lines(tmp_path / "en", lines), tmp_path / "fr"
    tfaf("translate", MODEL, f"--input={source}", f"--output={target}", "--beam_size=2")
    scores = tfaf("score", MODEL, f"--source={source}", f"--target={target}").split()
    assert len(scores) == len(lines)
    assert float(scores[0]) == pytest.approx(best[0]["score"], abs=1e-4)

    files = [f"--source={source}", f"--reference={target}"]
    figures = json.loads(tfaf("evaluate", MODEL, *files, "--beam_size=2", "--samples=3", "--json"))
    assert (figures["bleu"], figures["chrf"]) == pytest.approx((100, 100))
    assert 0 < figures["pairwise_bleu"] < 100
    assert {"signature", "perplexity", "entropy"} < set(figures)


def test_jsonl_gives_details_and_flags_a_long_line(tfaf, stored_translator, tmp_path, caplog):
    source = write_lines(tmp_path / "in", ["a " * 5000, DEV_SOURCES[0]])
    flags = ["--format=jsonl", "--token_scores", "--alignments", "--max_output_length=3"]
    printed = tfaf("translate", MODEL, f"--input={source}", "--nosplit_sentences", *flags)
    too_long, row = map(json.loads, printed.splitlines())
    assert too_long["hypotheses"] == []
    assert "4,096 tokens" in too_long["error"]
    assert "line 1 was not translated" in caplog.text
    (best,) = row["hypotheses"]
    assert (len(best["tokens"]), best["tokens"][-1]) == (4, "</s>")
    assert sum(best["token_scores"]) == pytest.approx(best["score"], abs=1e-3)
    assert len(best["alignment"].split()) == len(best["text"].split())


def test_paragraphs_are_split_unless_the_search_is_plain(tfaf, stored_translator, tmp_path, caplog):
    source = write_lines(
        tmp_path / "in", [" ".join(DEV_SOURCES[:3]), "", " ".join(DEV_SOURCES[:3])]
    )
    joined = " ".join(stored_translator.translate(DEV_SOURCES[:3]))
    printed = tfaf("translate", MODEL, f"--input={source}")
    assert (printed.splitlines(), caplog.text) == ([joined, "", joined], "")
    plain = tfaf("translate", MODEL, f"--input={source}", "--nosplit_sentences", "--norepair")
    assert len(plain.splitlines()[0]) < len(joined)
    assert "2 left_out (first: line 1)" in caplog.messages[-1]


def test_evaluate_scores_what_translate_writes_and_names_the_search(
    tfaf, stored_translator, tmp_path
):
    source, reference = (
        write_lines(tmp_path / name, [" ".join(side[:2]), " ".join(side[2:4])])
        for name, side in zip(("en", "fr"), zip(*DEMO["dev"], strict=True), strict=True)
    )
    tfaf("translate", MODEL, f"--input={source}", f"--output={tmp_path}/own")
    given = [f"--reference={reference}", "--json"]
    default, plain, of_file = (
        json.loads(tfaf("evaluate", *given, *flags))
        for flags in (
            [MODEL, f"--source={source}"],
            [MODEL, f"--source={source}", "--nosplit_sentences", "--norepair"],
            [f"--hypothesis={tmp_path}/own"],
        )
    )
    assert default["bleu"] == of_file["bleu"] > plain["bleu"]
    assert default["signature"].endswith("|search:split+repair")
    assert plain["signature"].endswith("|search:plain")
    assert (of_file["perplexity"], of_file["by_length"]) == (None, [])
    short = write_lines(tmp_path / "short", ["Un."])
    assert "has 1 lines" in tfaf("evaluate", *given, f"--hypothesis={short}", fails=True)


def test_a_glossary_is_used_and_warnings_are_counted(tfaf, stored_translator, tmp_path, caplog):
    lines = ["The cat finds the key.", "The <b>dog</b> finds {what}.", "The cat finds 77."]
    flags = ["translate", MODEL, f"--input={write_lines(tmp_path / 'in', lines)}"]
    terms = write_lines(tmp_path / "terms.csv", ["en,fr", "cat,matou"])
    cat, dog, _ = tfaf(*flags, f"--glossary={terms}").splitlines()
    assert "matou" in cat
    assert "<b>chien</b>" in dog
    assert dog.count("{what}") == 1
    assert "forced_term (first: line 1)" in caplog.messages[-1]
    assert "<b>" not in tfaf(*flags, "--noprotect")
    row = json.loads(tfaf(*flags, "--format=jsonl", "--noprotect").splitlines()[2])["hypotheses"][0]
    assert {"kind": "changed_number", "message": 'the translation lacks "77"'} in row["warnings"]
    assert 0 < row["confidence"] < 1
    assert "no terms" in tfaf(*flags, f"--glossary={write_lines(terms, ['en,fr'])}", fails=True)


def test_a_document_is_known_by_its_ending_or_by_the_flag(tfaf, stored_translator, tmp_path):
    text = json.dumps({"a": " ".join(DEV_SOURCES[:2])})
    expected = {"a": " ".join(stored_translator.translate(DEV_SOURCES[:2]))}
    for name, flags in ("ui.json", []), ("ui.arb", ["--input_format=json"]):
        flags = ["translate", MODEL, f"--input={write_lines(tmp_path / name, [text])}", *flags]
        assert json.loads(tfaf(*flags)) == expected
    assert "--noprotect is not for json" in tfaf(*flags, "--noprotect", fails=True)


def test_a_failure_leaves_the_old_output(tfaf, stored_translator, tmp_path):
    (tmp_path / "in").write_bytes(b"The cat\n" * 3 + b"caf\xe9\n")
    output = write_lines(tmp_path / "out", ["precious"])
    flags = [f"--input={tmp_path}/in", f"--output={output}", "--batch_size=1"]
    assert "line 4" in tfaf("translate", MODEL, *flags, fails=True)
    assert output.read_text() == "precious\n"
    assert len(list(tmp_path.iterdir())) == 2


def test_a_terminal_is_answered_line_by_line_in_an_ascii_locale():
    pytest.importorskip("ctranslate2")
    keyboard, terminal = pty.openpty()
    command = [*TFAF, "translate", f"--model={CTRANSLATE2}"]
    with subprocess.Popen(
        command, stdin=terminal, stdout=subprocess.PIPE, env=os.environ | ASCII_LOCALE
    ) as process:
        for line in (DEV_SOURCES[0], "The café finds the key."):
            os.write(keyboard, f"{line}\n".encode())
            expected = Translator.load(CTRANSLATE2).translate([line])[0]
            assert process.stdout.readline().decode() == f"{expected}\n"
        os.write(keyboard, b"\x04")
    assert process.returncode == 0


def test_a_name_with_accents_is_found_in_an_ascii_locale(tmp_path):
    folder = tmp_path / "thư mục"
    settings = tiny_settings(folder, data__train__target="déjà.fr")
    write_lines(folder / "déjà.fr", ["un"])
    done = run_process([*TFAF, "prepare", f"--config={settings}"], env=os.environ | ASCII_LOCALE)
    assert f"{folder}/déjà.fr has 1;" in done.stderr


def test_a_closed_pipe_ends_translation_quietly():
    pytest.importorskip("ctranslate2")
    pipeline = 'yes "The cat" | "$@" | head -n 1; exit "${PIPESTATUS[1]}"'
    done = run_process(
        ["bash", "-c", pipeline, "bash", *TFAF, "translate", f"--model={CTRANSLATE2}"]
    )
    assert (done.returncode, done.stderr, done.stdout.count("\n")) == (0, "", 1)


@pytest.mark.parametrize("command", ["prepare", "train", "experiment", "export"])
def test_tensorflows_start_up_notices_are_hidden_and_a_later_error_is_not(command, tmp_path):
    settings = tiny_settings(tmp_path, data__max_length=1)
    arguments = {
        "prepare": [f"--config={settings}", f"--set=text.source_vocab={tmp_path}"],
        "export": [MODEL, f"--output_dir={settings}"],
    }.get(command, [f"--config={settings}", f"--run_dir={tmp_path}/run"])
    with_notice = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "1"}  # The default on AVX-512 CPUs.
    done = run_process([*TFAF, command, *arguments], env=with_notice)
    assert done.stderr.splitlines()[-1].startswith("tfaf: ")
    assert "oneDNN" not in done.stderr
