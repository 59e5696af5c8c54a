"""The months' names in the languages in which servers write them."""

import unicodedata
from functools import lru_cache

# How each month's name starts, without accents. No start means two different months.
_LANGUAGES = {
    "English": "jan feb mar apr may jun jul aug sep oct nov dec",
    "German": "jan feb mrz apr mai jun jul aug sep okt nov dez",
    "French": "jan fev mar avr mai juin juil aou sep oct nov dec",
    "Spanish": "ene feb mar abr may jun jul ago sep oct nov dic",
    "Portuguese": "jan fev mar abr mai jun jul ago set out nov dez",
    "Italian": "gen feb mar apr mag giu lug ago set ott nov dic",
    "Dutch": "jan feb mrt apr mei jun jul aug sep okt nov dec",
    "Swedish, Danish and Norwegian": "jan feb mar apr maj jun jul aug sep okt nov des",
    "Polish": "sty lut mar kwi maj cze lip sie wrz paz lis gru",
    "Turkish": "oca sub mar nis may haz tem agu eyl eki kas ara",
    "Russian": "янв фев мар апр маи июн июл авг сен окт ноя дек",
    "Russian, after a day": "янв фев мар апр мая июн июл авг сен окт ноя дек",
}
_NUMBERS = {
    start: number for starts in _LANGUAGES.values() for number, start in enumerate(starts.split(), start=1)
}


@lru_cache(maxsize=256)
def get_month_number(word: str) -> int:
    """Return the number of the month with this name or abbreviation, or 0."""
    plain = "".join(filter(str.isalpha, unicodedata.normalize("NFD", word.lower())))
    return _NUMBERS.get(plain[:4]) or _NUMBERS.get(plain[:3], 0)
