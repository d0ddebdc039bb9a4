"""Matches the language that a client names with the model's."""

import langcodes

_SAME_LANGUAGE = 1  # The distance between two names of one language, such as no and nb.


def is_same_language(asked: str, known: str) -> bool:
    """Tells whether two codes name one language in one script, whatever their regions.

    So `fr`, `fr-CA` and `fra_Latn` suit each other, and `zh` suits both `zh-Hans` and `zh-Hant`.
    """
    if asked.lower() == known.lower():  # A model's own code need not be a standard one.
        return True
    try:
        first, second = (langcodes.get(code).prefer_macrolanguage() for code in (asked, known))
    except ValueError:
        return False
    if not (first.language and second.language):
        return False
    if langcodes.tag_distance(first.language, second.language) > _SAME_LANGUAGE:
        return False
    both_tell_script = all(each.script or each.territory for each in (first, second))
    return not both_tell_script or first.maximize().script == second.maximize().script
