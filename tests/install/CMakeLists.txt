gg_pytest(install FILES test_packages.py test_tree.py LABELS unsanitized)
gg_pytest(old_glibc FILES test_old_glibc.py LABELS unsanitized)
gg_pytest(pytest_plugin FILES test_pytest_plugin.py LABELS unsanitized)
gg_pytest(gpu_wheel FILES test_wheel_on_gpu.py LABELS gpu)

# Puts the outside program in compile_commands.json, for clang-tidy.
add_library(outside_program OBJECT EXCLUDE_FROM_ALL outside/main.c)
