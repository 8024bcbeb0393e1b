# The release, and the tests of what is published. docs/platforms.md describes these targets.

CROSS_RUST_VERSION := 1.95.0
CROSS_RUST := .tools/rust-$(CROSS_RUST_VERSION)
DIST_VENV := .tools/dist-venv
DIST_PYTHON := PATH="$(CURDIR)/$(CROSS_RUST)/bin:$(CURDIR)/$(DIST_VENV)/bin:$$PATH" python

CENTRAL_UPLOAD := https://central.sonatype.com/api/v1/publisher/upload

# java/packaging looks for these folders.
CONSUMER_TOOLS := .tools/jdk-8/bin/java .tools/jdk-25/bin/java .tools/maven/bin/mvn
ARM_JDK := .tools/jdk-linux-aarch64
WINDOWS_JDK := .tools/jdk-windows-x86_64
WINE_PREFIX := .tools/wine
WINE_RANDOM_DLL := $(WINE_PREFIX)/drive_c/windows/system32/bcryptprimitives.dll

# $(call conda,FOLDER,PACKAGES)
conda = micromamba create --quiet --yes --prefix "$(CURDIR)/$(1)" --channel conda-forge --no-deps $(2) >&2

.PHONY: release dist natives cross-rust test-packaging test-emulated

release: $(INSTALL_GRADLE)
	@test -n "$$CENTRAL_TOKEN" || { echo "Set CENTRAL_TOKEN to a user token of Maven Central." >&2; exit 1; }
	$(GRADLE) $(GRADLE_FLAGS) checkPublisher
	$(MAKE) dist
	$(GRADLE) $(GRADLE_FLAGS) centralBundle
	printf 'Authorization: Bearer %s' "$$CENTRAL_TOKEN" | \
		curl --fail-with-body --header @- --form bundle=@build/central-bundle.zip $(CENTRAL_UPLOAD)

dist: natives $(INSTALL_GRADLE) $(CONSUMER_TOOLS)
	rm -rf build/repo
	$(GRADLE) $(GRADLE_FLAGS) -Pnatives=build/natives publish checkAndroidApi checkApi :packaging:releaseTest

natives: $(CROSS_RUST)/bin/cargo $(DIST_VENV)/installed
	$(DIST_PYTHON) tools/dist/build.py $(TARGETS)
	$(DIST_PYTHON) tools/dist/check.py $(TARGETS)
	$(DIST_PYTHON) tools/dist/notices.py

# Installs the Rust that can build a standard library for any target, and prints where it is.
cross-rust: $(CROSS_RUST)/bin/cargo
	@echo "$(CURDIR)/$(CROSS_RUST)/bin"

# Publishes to a folder of its own, so that a jar for this machine alone never replaces a release.
test-packaging: $(INSTALL_GRADLE) $(CONSUMER_TOOLS)
	$(GRADLE) $(GRADLE_FLAGS) -Prepository=build/host-repo :packaging:consumerTest

test-emulated: $(INSTALL_GRADLE) $(ARM_JDK)/installed $(WINDOWS_JDK)/installed $(WINE_RANDOM_DLL)
	$(GRADLE) $(GRADLE_FLAGS) -Pnatives=build/natives :packaging:emulatedTest
	scripts/test-armv7.sh

$(CROSS_RUST)/bin/cargo:
	$(call conda,$(CROSS_RUST),$(addsuffix =$(CROSS_RUST_VERSION),rust rust-src rust-std-x86_64-unknown-linux-gnu))

$(DIST_VENV)/installed: tools/dist/requirements.txt
	python3 -m venv $(DIST_VENV)
	$(DIST_VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	touch $@

.tools/jdk-8/bin/java:
	$(call conda,.tools/jdk-8,openjdk=8.0.472)

.tools/jdk-25/bin/java:
	$(call conda,.tools/jdk-25,openjdk=25.0.2)

.tools/maven/bin/mvn:
	$(call conda,.tools/maven,maven=3.9.16)

$(ARM_JDK)/installed:
	rm -rf $(ARM_JDK)
	mmdebstrap --quiet --arch=arm64 --variant=extract --include=base-files,openjdk-17-jre-headless bookworm $(ARM_JDK)
	touch $@

$(WINDOWS_JDK)/installed:
	$(call conda,$(WINDOWS_JDK),--platform win-64 openjdk=17.0.18)
	touch $@

$(WINE_RANDOM_DLL): tools/dist/shims/bcryptprimitives.c | $(DIST_VENV)/installed
	WINEPREFIX="$(CURDIR)/$(WINE_PREFIX)" WINEDEBUG=-all wineboot --init
	$(DIST_PYTHON) -m ziglang cc -target x86_64-windows-gnu -shared -O2 $< -ladvapi32 -o $@
