gg_pytest(check_analysis FILES test_fixtures.py test_measured.py test_limits.py test_needed_waits.py)
gg_pytest(check_cache FILES test_cache.py LABELS threads)
gg_unit_test(check_names SOURCES test_names.c LINK gg_check)
gg_unit_test(check_fuzz SOURCES test_fuzz.c LINK gg_check)
