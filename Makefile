# The front door. CMake does the work; see docs/contributing.md.
CTEST := ctest --output-on-failure -j $(shell nproc)

.PHONY: all setup setup-test demo test test-sanitizers test-gpu lint dist clean

all:
	@scripts/fetch-parsers.sh
	@cmake -S . -B build -G Ninja
	@cmake --build build

setup:
	@scripts/install-debian.sh build

setup-test: setup
	@scripts/install-debian.sh test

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

dist: all
	rm -rf build/dist
	cmake --install build --prefix build/dist --strip

clean:
	rm -rf build
