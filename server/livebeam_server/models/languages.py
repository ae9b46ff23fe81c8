"""Maps the models' own language codes, and the tags that users write, to one form of BCP 47."""

import re
from collections import Counter
from collections.abc import Mapping

# The source language of a model that reads any.
ANY_LANGUAGE = "mul"

# BCP 47 writes a language by its two-letter code where it has one. After each such code come
# ISO 639-3's, those of the standard varieties that models name in its place, and retired ones.
_SYNONYMS = """
aa:aar ab:abk ae:ave af:afr ak:aka am:amh an:arg ar:ara,arb as:asm av:ava ay:aym,ayr az:aze,azj
ba:bak be:bel bg:bul bi:bis bm:bam bn:ben bo:bod br:bre bs:bos ca:cat ce:che ch:cha co:cos cr:cre
cs:ces cu:chu cv:chv cy:cym da:dan de:deu dv:div dz:dzo ee:ewe el:ell en:eng eo:epo es:spa
et:est,ekk eu:eus fa:fas,pes ff:ful,fuv fi:fin fj:fij fo:fao fr:fra fy:fry ga:gle gd:gla gl:glg
gn:grn gu:guj gv:glv ha:hau he:heb,iw hi:hin ho:hmo hr:hrv ht:hat hu:hun hy:hye hz:her ia:ina
id:ind,in ie:ile ig:ibo ii:iii ik:ipk io:ido is:isl it:ita iu:iku ja:jpn jv:jav,jw ka:kat kg:kon
ki:kik kj:kua kk:kaz kl:kal km:khm kn:kan ko:kor kr:kau,knc ks:kas ku:kur,kmr kv:kom kw:cor ky:kir
la:lat lb:ltz lg:lug li:lim ln:lin lo:lao lt:lit lu:lub lv:lav,lvs mg:mlg,plt mh:mah mi:mri mk:mkd
ml:mal mn:mon,khk mr:mar ms:msa,zsm mt:mlt my:mya na:nau nb:nob nd:nde ne:nep,npi ng:ndo nl:nld
nn:nno no:nor nr:nbl nv:nav ny:nya oc:oci oj:oji om:orm,gaz or:ori,ory os:oss pa:pan pi:pli pl:pol
ps:pus,pbt pt:por qu:que,quy rm:roh rn:run ro:ron ru:rus rw:kin sa:san sc:srd sd:snd se:sme sg:sag
si:sin sk:slk sl:slv sm:smo sn:sna so:som sq:sqi,als sr:srp ss:ssw st:sot su:sun sv:swe sw:swa,swh
ta:tam te:tel tg:tgk th:tha ti:tir tk:tuk tl:tgl,fil tn:tsn to:ton tr:tur ts:tso tt:tat tw:twi
ty:tah ug:uig uk:ukr ur:urd uz:uzb,uzn ve:ven vi:vie vo:vol wa:wln wo:wol xh:xho yi:yid,ydd,ji
yo:yor za:zha zh:zho,cmn zu:zul nso:ns
"""
_PREFERRED = {
    synonym: code
    for code, synonyms in re.findall(r"(\w+):(\S+)", _SYNONYMS)
    for synonym in synonyms.split(",")
}
# What a tag usually means, where a model offers only something narrower or wider.
_STAND_INS = {
    "zh-TW": "zh-Hant",
    "zh-HK": "zh-Hant",
    "zh-MO": "zh-Hant",
    "zh": "zh-Hans",
    "sr": "sr-Cyrl",
    "no": "nb",
    "nb": "no",
}


def language_tag(code: str) -> str:
    """zho_hant gives zh-Hant, and PT-br gives pt-BR."""
    language, *rest = code.lower().replace("_", "-").split("-")
    cases = {2: str.upper, 4: str.title}  # a region, a script
    subtags = [cases.get(len(subtag), str.lower)(subtag) for subtag in rest]
    return "-".join([_PREFERRED.get(language, language), *subtags])


def fallbacks(code: str) -> list[str]:
    """The tags that would do, best first, as in RFC 4647: de-CH falls back to de."""
    tag, tags = language_tag(code), []
    while tag:
        tags += [tag, _STAND_INS.get(tag, tag)]
        tag = tag.rpartition("-")[0]
    return list(dict.fromkeys(tags))


def tokens_by_tag(controls: Mapping[str, int], pattern: re.Pattern[str]) -> dict[str, int]:
    """The tokens whose names match, by the tag of the code in the pattern's group.

    A script is left off where the model has the language in no other: kor_Hang is just ko.
    """
    tokens: dict[str, int] = {}
    for name, token in controls.items():
        if found := pattern.fullmatch(name):
            tokens.setdefault(language_tag(found[found.lastindex or 0]), token)
    languages = {tag: tag.partition("-")[0] for tag in tokens}
    forms = Counter(languages.values())
    return {
        language if forms[language] == 1 else tag: tokens[tag]
        for tag, language in languages.items()
    }
