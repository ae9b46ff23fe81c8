import gc

from langcodes import Language

from livebeam_server.text.languages.records import language_of
from livebeam_server.text.languages.tags import fallbacks


def test_a_record_is_found_by_any_form_of_its_tag_and_others_get_the_defaults():
    assert language_of("TR-cy").in_capitals("iki") == "İKİ"
    assert language_of("zz").in_capitals("iki") == "IKI"


def test_clients_tags_are_not_kept_for_ever():
    for number in range(3000):
        assert "de" in fallbacks(f"de-x-{number}")
    gc.collect()
    assert sum(type(one) is Language for one in gc.get_objects()) < 3000
