import pytest

from tfaf import load_config
from tfaf.data.parallel import HeldOut
from tfaf.evaluation import bleu

CHINESE = "我的猫今天在花园里找到了钥匙。"


def scorer(tokenize, reference):
    config = load_config("demo", {"evaluation.tokenize": tokenize})
    return bleu.Scorer(config, HeldOut(["x"], [reference]))


@pytest.mark.parametrize(
    ("reference", "tokenizer"),
    [
        (CHINESE, "zh"),
        ("请先安装TensorFlow和Keras，然后运行。", "zh"),
        ("私の猫は今日庭で鍵を見つけました。", "char"),
        ("แมวของฉันพบกุญแจในสวนวันนี้", "char"),
        ("ឆ្មារបស់ខ្ញុំបានរកឃើញសោ", "char"),
        ("내 고양이가 오늘 정원에서 열쇠를 찾았다 .", "13a"),
        ("मेरी बिल्ली को आज बगीचे में चाबी मिली", "13a"),
        ("The sign 猫 stands for a cat .", "13a"),
        ("1 2 3 4 5 6", "13a"),
    ],
)
def test_auto_gives_credit_for_a_nearly_right_line_in_any_script(reference, tokenizer):
    auto = scorer("auto", reference)
    assert f"|tok:{tokenizer}|" in auto.signature
    assert 60 < auto.bleu([reference[:-1]]) < 100


def test_unspaced_text_under_13a_gets_one_warning(caplog):
    bleu._warn_of_unspaced_text.cache_clear()
    scorer("13a", "My cat"), scorer("auto", CHINESE), scorer("char", CHINESE)
    assert not caplog.messages
    assert [scorer("13a", CHINESE).bleu([CHINESE]) for _ in range(2)] == [0, 0]
    (warning,) = caplog.messages
    assert "evaluation.tokenize=auto" in warning
