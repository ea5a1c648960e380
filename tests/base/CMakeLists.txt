gg_unit_test(test_save SOURCES test_save.c LINK gg_base deps::glib LABELS threads)
gg_unit_test(test_pool SOURCES test_pool.c LINK gg_base LABELS threads)
gg_pytest(includes FILES test_includes.py LABELS unsanitized)
