"""One record for each language. A language without one still works, with the defaults.

Separators in numbers and plural forms are not here: they come from Unicode's CLDR, through Babel.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Language:
    # The small letters beyond a to z, with the commonest first.
    initial_letters: str = ""  # these may start a word
    inner_letters: str = ""  # these may not
    letter_words: str = ""  # these are words by themselves
    dotted_i: bool = False  # the capital of i is İ
    unspaced: bool = False  # it has no spaces between words
    dotted_ordinals: bool = False  # it writes "the 2nd floor" as "2. Stock"
    known_currencies: bool = False  # protection/numbers.py has its words for them
    # The quotation marks that models write, by the mark in the source.
    opening_quotes: Mapping[str, str] = field(default_factory=dict)
    closing_quotes: Mapping[str, str] = field(default_factory=dict)
    # Words with spaces between them. A title's stop ends no sentence, though sentencex thinks so.
    titles: str = ""
    # A talk without punctuation is cut before one of these.
    clause_openers: str = ""
    phrase_openers: str = ""
    # To tell whether a placeholder counts one thing: patterns for whole words, and the words
    # besides the phrase openers that follow what is counted.
    plural_word: str = ""
    no_noun: str = ""
    after_counted: str = ""

    @property
    def letters(self) -> str:
        return self.initial_letters + self.inner_letters

    def in_capitals(self, text: str) -> str:
        return (text.replace("i", "İ") if self.dotted_i else text).upper()


_LANGUAGES = {
    **dict.fromkeys(("bo", "ja", "km", "lo", "my", "th", "yue", "zh"), Language(unspaced=True)),
    **dict.fromkeys(("bs", "nn", "sr"), Language(dotted_ordinals=True)),
    **dict.fromkeys(("nb", "no"), Language("åøæé", "", "å", dotted_ordinals=True)),
    "az": Language(dotted_i=True),
    "ca": Language("éàúíòèó", "çïü"),
    "cs": Language("čžšřúďť", "áéěíýůňó", dotted_ordinals=True),
    "da": Language("åøæé", "", "åø", dotted_ordinals=True),
    "de": Language(
        initial_letters="äöü",
        inner_letters="ß",
        dotted_ordinals=True,
        known_currencies=True,
        opening_quotes={"“": "„"},
        closing_quotes={"”": "“"},
        titles="Hr Hrn Fr Frl Dr Prof Nr St Abs Art bzw ca sog vgl inkl ggf",
        clause_openers="aber denn doch dann ich er wir es man weil wenn obwohl während deshalb"
        " außerdem",
        phrase_openers="und oder der die das ein eine in im mit für dass als sie nach bei auf von"
        " zu",
    ),
    "en": Language(
        known_currencies=True,
        titles="Ms Mx Fr Pvt Cpl Supt Insp Cllr",
        clause_openers="but however meanwhile although because while when i he she we they there"
        " it's he's she's i'm we're they're i've we've that's there's",
        phrase_openers="and or so the a an it this these that you in on at for with as after before"
        " if which who what his her their our my of to from by",
        plural_word=r"\w+[^sui']s|\w*men|people|children|feet|media|data|menus|emojis|are|were|have",
        no_noun=r"\w+(?:[^e]ed|ing|ble)|more|new|left|total|unread|found|sent|done|online|out|not",
        after_counted="is was has does exists needs remains requires contains ago per",
    ),
    "es": Language(
        initial_letters="éáúíóñ",
        inner_letters="ü",
        known_currencies=True,
        titles="Sr Sra Srta Sres Dr Dra D Dña Ud Uds Prof Av Lic",
        clause_openers="pero porque aunque cuando mientras entonces además yo nosotros ellos",
        phrase_openers="y o el la los las un una en con para por que de a si",
    ),
    "et": Language("üõäöšž", dotted_ordinals=True),
    "fi": Language("äöåšž", dotted_ordinals=True),
    "fr": Language(
        initial_letters="éêçœâîô",
        inner_letters="àèïëûùüÿæ",
        letter_words="àô",
        known_currencies=True,
        opening_quotes=dict.fromkeys('"“', "« "),
        closing_quotes=dict.fromkeys('"”', " »"),
        titles="M MM Mme Mmes Mlle Mlles Me Mgr Dr Pr St Ste av bd cf art",
        clause_openers="mais car donc alors puis cependant quand lorsque je il elle ils on c'est"
        " j'ai",
        phrase_openers="et ou le la les un une dans en avec pour que qui si nous vous de à",
    ),
    "hr": Language("čšžćđ", dotted_ordinals=True),
    "hu": Language("éáöúőüíóű", "", "ő", dotted_ordinals=True),
    "is": Language("þáíóúéöæý", "ð", "áí", dotted_ordinals=True),
    "it": Language(
        inner_letters="èàéìòù",
        letter_words="è",
        known_currencies=True,
        titles="Sig Sigg Dott Dr Prof Avv Ing On",
        clause_openers="ma però perché quando mentre quindi allora io noi",
        phrase_openers="e o il la le un una in con per che se di a",
    ),
    "lt": Language("šįžčąėū", "ęų", "į"),
    "lv": Language("šāēčīžūģķļņ", dotted_ordinals=True),
    "nl": Language(
        initial_letters="é",
        inner_letters="ëïèöü",
        known_currencies=True,
        titles="Dhr dhr Mevr mevr Mw mw Dr dr Prof prof",
        clause_openers="maar want dus omdat toen terwijl ik hij wij we",
        phrase_openers="en of de het een in met voor dat als van op",
    ),
    "pl": Language("śżłćźó", "ąęń", dotted_ordinals=True),
    "pt": Language(
        initial_letters="éáàóíúâêô",
        inner_letters="ãõç",
        letter_words="éà",
        known_currencies=True,
        titles="Sr Sra Srta Dr Dra Prof Av Exmo Exma",
        clause_openers="mas porque embora quando enquanto então eu ele ela nós eles",
        phrase_openers="e ou o a os as um uma em com para por que se de",
    ),
    "ro": Language(
        initial_letters="șțîă",
        inner_letters="â",
        known_currencies=True,
        opening_quotes={"“": "„"},
        titles="Dl dl Dna dna Dra dra Dlui dlui Dnei dnei Dr dr Prof prof Ing Sf Str Bd Nr",
        clause_openers="dar însă deoarece când deci atunci eu noi",
        phrase_openers="și sau un o în cu pentru că care dacă de la",
    ),
    "sk": Language("čžšúľťď", "áäéíĺňóôŕý", dotted_ordinals=True),
    "sl": Language("čšž", dotted_ordinals=True),
    "sv": Language("äåö", "é", "åö"),
    "tr": Language("çşöüı", "ğâ", dotted_i=True, dotted_ordinals=True),
}
_DEFAULTS = Language()


def base_language(tag: str) -> str:
    return tag.partition("-")[0].lower()


def language_of(tag: str) -> Language:
    return _LANGUAGES.get(base_language(tag), _DEFAULTS)
