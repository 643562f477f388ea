from wordfreq import zipf_frequency

from verbalize.workspace.presets import PRESETS


def test_the_french_preset_has_no_typos_and_explains_its_abbreviation():
    preset = PRESETS["French press sectors"]
    words = {word for definition in preset.load_config().classes for word in definition.core}
    assert {"pneu", "centrales", "raffinerie"} <= words
    assert [word for word in words if zipf_frequency(word, "fr") == 0] == []
    assert "PIM" in preset.note
