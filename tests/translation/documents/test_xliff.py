import re

from lxml import etree

XLIFF_1 = """\
<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2"><file source-language="en"><body>
 <trans-unit id="a">
  <source>Press <bpt id="1">&lt;b></bpt>Enter<ept id="1">&lt;/b></ept> &amp; <g id="2">wait
    for <x id="3"/></g></source>
  <note>keep</note>
 </trans-unit>
 <trans-unit id="b"><source>Done</source><target state="final">Fini</target></trans-unit>
 <trans-unit id="c"><source><![CDATA[a < b]]></source>
  <target state="new">a &lt; b</target></trans-unit>
 <group translate="no"><trans-unit id="d"><source>Acme</source></trans-unit></group>
 <trans-unit id="e"><source>One. Two.</source>
  <seg-source><mrk mtype="seg" mid="1">One.</mrk> <mrk mtype="seg" mid="2">Two.</mrk></seg-source>
 </trans-unit>
</body></file></xliff>"""
XLIFF_2 = """\
<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en"><file id="f">
<unit id="a"><segment>
<source>Ask <pc id="1">dear</pc> <mrk id="2" translate="no">Acme</mrk></source>
</segment><ignorable><source> </source></ignorable>
<segment state="final"><source>Done</source><target>Fini</target></segment></unit></file></xliff>"""


def elements(text, name):
    found = etree.fromstring(text.encode()).iter(f"{{*}}{name}")
    spelled = (etree.tostring(each, encoding="unicode", with_tail=False) for each in found)
    return [re.sub(' xmlns="[^"]*"', "", each) for each in spelled]


def test_xliff_1_gets_targets_for_review(translated, translator):
    result = translated("a.xlf", XLIFF_1, target_language="fr")
    new = '<target state="needs-review-translation">{}</target>'.format
    assert elements(result, "target") == [
        new(
            'PRESS <bpt id="1">&lt;b&gt;</bpt>ENTER<ept id="1">&lt;/b&gt;</ept> &amp; '
            '<g id="2">WAIT FOR <x id="3"/></g>'
        ),
        '<target state="final">Fini</target>',
        new("A &lt; B"),
        new('<mrk mtype="seg" mid="1">ONE.</mrk> <mrk mtype="seg" mid="2">TWO.</mrk>'),
    ]
    assert translator.lines[0].startswith('Press <g id="1">Enter</g> & ')
    assert elements(result, "source") == elements(XLIFF_1, "source")
    assert "</source>\n  <target" in result and "</target>\n  <note>" in result
    assert "</seg-source>\n  <target" in result and "<![CDATA[a < b]]>" in result
    assert 'target-language="fr"' in result and result.count("xmlns") == 1


def test_xliff_2_gets_targets_for_review(translated, caplog):
    result = translated("a.xliff", XLIFF_2.encode("utf-16"))
    assert elements(result, "target") == [
        '<target>ASK <pc id="1">DEAR</pc> <mrk id="2" translate="no">Acme</mrk></target>',
        "<target>Fini</target>",
    ]
    assert re.findall("<segment (.*?)>", result) == [
        'state="translated" subState="tfaf:review"',
        'state="final"',
    ]
    assert "give --target_language" in caplog.text
    assert 'trgLang="fr"' in translated("a.xliff", XLIFF_2, target_language="fr")


def second_version(*units):
    body = "".join(f'<unit id="{number}"{unit}</unit>' for number, unit in enumerate(units, 1))
    return f'<xliff version="2.0" trgLang="fr"><file>{body}</file></xliff>'


def test_markers_spaces_and_final_states_are_honoured(translated, translator):
    marked = '<sm id="m" translate="no"/>Black <ph id="1"/>Cat<em startRef="m"/>'
    content = second_version(
        f"><segment><source>Open {marked} now.</source></segment>",
        '><segment><source xml:space="preserve">Dear <ph id="1"/>,\n\nThanks.</source></segment>',
        ' translate="no"><segment><source>Acme <mrk translate="yes">wins</mrk></source></segment>',
        '><segment state="final"><source>Remove this.</source><target/></segment>',
        '><segment><source>Say <sm id="n" translate="no"/>One.</source></segment>'
        '<segment><source>Two<em startRef="n"/> aloud.</source></segment>',
        ' name="debug"><segment><source>Skipped</source></segment>',
    )
    assert elements(translated("a.xlf", content, skip_keys=re.compile("bug")), "target") == [
        f"<target>OPEN {marked} NOW.</target>",
        '<target xml:space="preserve">DEAR <ph id="1"/>,\n\nTHANKS.</target>',
        '<target>Acme <mrk translate="yes">WINS</mrk></target>',
        "<target/>",
        '<target>SAY <sm id="n" translate="no"/>One.</target>',
        '<target>Two<em startRef="n"/> ALOUD.</target>',
    ]
    assert translator.lines[0] == 'Open <x id="1"/> now.'


def test_an_ampersand_beside_a_code_is_escaped_once(translated, translator):
    translator.answers = {
        '<x id="1"/> and more': '<x id="1"/> &amp; plus',
        'R&D <x id="1"/>': 'R&D à <x id="1"/>',
    }
    sources = '<ph id="1"/> and more', 'R&amp;D <ph id="1"/>'
    content = second_version(*(f"><segment><source>{own}</source></segment>" for own in sources))
    assert elements(translated("a.xlf", content), "target") == [
        '<target><ph id="1"/> &amp; plus</target>',
        '<target>R&amp;D à <ph id="1"/></target>',
    ]


def test_warnings_become_notes(translated, translator):
    note = 'changed_number: the translation lacks "77"</note>'
    first = translated("a.xlf", XLIFF_1.replace("Press", "77"))
    assert f'<note>keep</note>\n  <note from="tfaf">{note}\n </trans-unit>' in first
    second = translated("a.xlf", XLIFF_2.replace("Ask", "77"))
    assert f'<unit id="a"><notes><note category="tfaf">{note}</notes><segment' in second
    assert [review.where for review in translator.reviews] == ["unit a", "unit a"]
    assert "xmlns" not in translator.reviews[0].source


def test_a_translation_that_would_break_the_xml_leaves_its_unit_untranslated(
    translated, translator
):
    source = '<sc id="1"/>a <pc id="2">b<ec startRef="1"/> c</pc> d'
    line = '<g id="1">a <bx id="2"/>b</g> c<bx id="3"/> d'
    translator.answers = {line: 'c<bx id="3"/> d <g id="1">a <bx id="2"/>b</g>'}
    result = translated("a.xlf", second_version(f"><segment><source>{source}</source></segment>"))
    assert elements(result, "target") == [f"<target>{source}</target>"]
    assert 'state="initial"' in result and "not_translated" in result
