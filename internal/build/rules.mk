# The forms in which rte leaves this tree: vendored, static, ported, installed and as a tarball.

VERSION := $(shell sed -n 's/^.define RTE_VERSION "\(.*\)"/\1/p' rte.h)
PORTS   := musl arm64 armhf s390x

.PHONY: vendor static $(PORTS) install dist

# Vendored

VENDORED_SOURCES := $(filter-out cli/rterun.c internal/pmix/%,$(sort $(SOURCES))) $(STAND_INS)

vendor: $(BUILD)/vendor/rte.h $(BUILD)/vendor/rte.c

$(BUILD)/vendor/rte.h: rte.h
	install -D -m 644 $< $@

$(BUILD)/vendor/rte.c: internal/build/amalgamate LICENSE $(VENDORED_SOURCES) \
                       $(wildcard internal/*.h internal/*/*.h cli/*.h cli/*/*.h)
	@mkdir -p $(@D)
	$< $(VENDORED_SOURCES) >$@

# Static, here and for other systems. Each is an ordinary build in a directory of its own.

STATIC_OPTIONS = --no-print-directory BUILD=$(BUILD)/$@ LINKAGE=static PMIX= LDFLAGS='-s $(LDFLAGS)'

static:
	$(MAKE) $(STATIC_OPTIONS)

TOOLS_musl  := CC=musl-gcc CFLAGS='$(CFLAGS) -Os -fno-asynchronous-unwind-tables'
TOOLS_arm64 := CC=aarch64-linux-gnu-gcc
TOOLS_armhf := CC=arm-linux-gnueabihf-gcc
TOOLS_s390x := CC=s390x-linux-gnu-gcc

# PORT_PROGRAMS names what to build, as paths below the port's directory.
PORT_PROGRAMS ?= rterun

$(PORTS): %: $(BUILD)/%/lib/libhwloc.a
	$(MAKE) $(STATIC_OPTIONS) $(TOOLS_$@) CPPFLAGS='-isystem $(BUILD)/$@/include $(CPPFLAGS)' \
	    ARCHIVES='$< $(<D)/libevent_core.a' $(PORT_PROGRAMS:%=$(BUILD)/$@/%)

$(BUILD)/%/lib/libhwloc.a:
	internal/build/libraries $* $(BUILD)/$*

# Installed. This librte.a is made from the vendored file, so that it exports only the API.

$(BUILD)/public/librte.a: $(BUILD)/vendor/rte.c $(BUILD)/vendor/rte.h $(BUILD)/options
	@mkdir -p $(@D)
	$(COMPILE) -URTE_PMIX -fPIC -c -o $(@D)/rte.o $<
	$(AR) rcs $@ $(@D)/rte.o

$(BUILD)/public/rte.pc: internal/build/rte.pc.in FORCE
	@mkdir -p $(@D)
	sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' $< >$@

install: $(BUILD)/rterun $(BUILD)/public/librte.a $(BUILD)/public/rte.pc
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" $(BUILD)/rterun
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" rte.h
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man1" docs/rterun.1
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/public/librte.a
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)/pkgconfig" $(BUILD)/public/rte.pc

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=rte-$(VERSION)/ -o $(BUILD)/rte-$(VERSION).tar.gz HEAD
