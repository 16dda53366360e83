# The built-in metrics, as C strings. Their order here is that of the columns.

BUILTIN_METRICS := $(addprefix metrics/,time.json core.json memory.json kernel.json resources.json \
	waiting.json metricgroups.json)

$(BUILD)/generated/builtin_metrics.inc: $(BUILTIN_METRICS)
# These stand in for what the tables lack, in the order of enum stand_in.
$(BUILD)/generated/stand_in_metrics.inc: $(addprefix metrics/,topdown-intel.json topdown-arm.json perf-names.json)

$(BUILD)/generated/%_metrics.inc: mk/metrics.mk
	@mkdir -p $(@D)
	@for file in $(filter %.json,$^); do \
		echo "{\"$$file\","; sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $$file || exit; echo '},'; \
	done >$@

$(BUILD)/user/metric/catalog.o: $(addprefix $(BUILD)/generated/,builtin_metrics.inc stand_in_metrics.inc)
