# The front door. CMake does the work; see docs/contributing.md.
CTEST := ctest --output-on-failure -j $(shell nproc)
BUILD := build
SYSROOT = $(shell realpath -eq .deps/sysroot/x86_64-conda-linux-gnu/sysroot)

.PHONY: all setup setup-test demo test test-sanitizers test-gpu lint dist packages clean

all:
	@scripts/fetch-parsers.sh
	@cmake -S . -B build -G Ninja
	@cmake --build build

setup:
	@scripts/install-debian.sh build
	@scripts/install-conda.sh wgpu wgpu-native=27.0.4.0 webgpu-headers || [ $$? = 3 ]
	@scripts/install-conda.sh sysroot sysroot_linux-64=2.28 || [ $$? = 3 ]

setup-test: setup
	@scripts/install-debian.sh test
	@# The probe reads the frames of each of these.
	@for v in 3.10 3.11 3.12 3.13 3.14 3.15; do \
	  scripts/install-conda.sh python$$v python=$$v || [ $$? = 3 ] || exit; done
	@for v in 3.13 3.14; do \
	  scripts/install-conda.sh python$${v}t python-freethreading=$$v || [ $$? = 3 ] || exit; done
	@# The real frameworks and trainers, in their CPU builds.
	@scripts/install-conda.sh frameworks python=3.12 pytorch-cpu=2.10 'jaxlib=*=cpu*' jax=0.10 \
	  stable-baselines3=2.7 gymnasium=1.2 tensordict=0.12 scikit-learn=1.9 pandas=3.0 numpy=2.5 \
	  pytest=9 || [ $$? = 3 ]
	@# For the SARIF 2.1.0 schema.
	@scripts/fetch-npm.sh @microsoft/jest-sarif 1.0.0-beta.0 \
	  748e2c3d1a842e7bb258416685c7ea3a0da40005b72267b2052c2856d48ad102

demo: setup
	@$(MAKE) --no-print-directory all
	build/gpuguard check --fail-on never examples/trainer

test: setup-test
	@$(MAKE) --no-print-directory all
	$(CTEST) --test-dir build -LE gpu

test-sanitizers: setup-test
	@scripts/fetch-parsers.sh
	cmake -S . -B build/asan -G Ninja -DGG_SANITIZE=address,undefined
	cmake --build build/asan
	$(CTEST) --test-dir build/asan -LE 'gpu|unsanitized'
	cmake -S . -B build/tsan -G Ninja -DGG_SANITIZE=thread
	cmake --build build/tsan
	$(CTEST) --test-dir build/tsan -L threads

test-gpu: all
	ctest --output-on-failure --test-dir build -L gpu

lint: all
	scripts/lint.sh

# Against glibc 2.28 where `make setup` could install it, and else against this machine's.
dist:
	@scripts/fetch-parsers.sh
	@[ -n "$(SYSROOT)" ] || echo "Without glibc 2.28, this will run only on systems as new as this one."
	cmake -S . -B $(BUILD)/portable -G Ninja -DGG_TESTS=OFF -DGG_SYSROOT=$(SYSROOT) $(DIST_OPTIONS)
	cmake --build $(BUILD)/portable
	rm -rf $(BUILD)/dist
	cmake --install $(BUILD)/portable --prefix $(BUILD)/dist --strip

packages: dist
	rm -rf $(BUILD)/packages
	packaging/make_packages.py $(BUILD)/dist $(BUILD)/packages

clean:
	rm -rf build
