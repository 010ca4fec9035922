# Builds the example plug-ins against an installed Klamm. Copy this folder, and run `make` in it.
# If Klamm is under ~/.local, set PKG_CONFIG_PATH=~/.local/lib/pkgconfig.
CFLAGS ?= -O2 -Wall -Wextra -Wno-missing-field-initializers

all: $(patsubst %.c,%.so,$(wildcard *.c))

%.so: %.c
	$(CC) $(CFLAGS) $$(pkg-config --cflags klamm) -shared -fPIC -o $@ $<
