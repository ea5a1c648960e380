gg_pytest(port FILES test_scan.py test_translate.py test_outputs.py test_project.py test_widths.py test_builds.py test_robustness.py)
gg_pytest(port_verify FILES test_verify.py LABELS threads)
# Nearly all of its time goes to the compilers, which the sanitizers do not see.
gg_pytest(port_programs FILES test_programs.py test_equivalents.py LABELS unsanitized)
