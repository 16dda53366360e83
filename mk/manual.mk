# The man pages and the shell completions, from the same tables as --help.

MANUAL_GENERATOR := $(BUILD)/tools/manual/generate
COMMAND_NAMES := $(patsubst user/cli/commands/%.c,%,$(wildcard user/cli/commands/*.c))
MAN_PAGES := $(BUILD)/man/cgtally.1 $(COMMAND_NAMES:%=$(BUILD)/man/cgtally-%.1)
COMPLETIONS := $(BUILD)/completion/cgtally $(BUILD)/completion/_cgtally
MANUAL_DATE = $(shell date -u $(if $(SOURCE_DATE_EPOCH),-d @$(SOURCE_DATE_EPOCH)) +%F)

.PHONY: manual
manual: $(MAN_PAGES) $(COMPLETIONS)
test-live: manual

$(MANUAL_GENERATOR): $(call objects,$(wildcard tools/manual/*.c)) $(ARCHIVE)
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(PROGRAM_LIBS)

$(BUILD)/man/cgtally.1: $(MANUAL_GENERATOR)
	@mkdir -p $(@D)
	@$< man $(MANUAL_DATE) >$@

$(BUILD)/man/cgtally-%.1: $(MANUAL_GENERATOR)
	@mkdir -p $(@D)
	@$< man $(MANUAL_DATE) $* >$@

$(BUILD)/completion/cgtally: $(MANUAL_GENERATOR) tools/manual/completion.bash
	@mkdir -p $(@D)
	@$< bash >$@ && cat tools/manual/completion.bash >>$@

$(BUILD)/completion/_cgtally: $(MANUAL_GENERATOR) tools/manual/completion.zsh
	@mkdir -p $(@D)
	@$< zsh >$@ && cat tools/manual/completion.zsh >>$@
