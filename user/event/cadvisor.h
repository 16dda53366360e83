/* cAdvisor's --perf_events_config file, turned into event lists in perf's syntax. */
#pragma once

#include "base/buffer.h"
#include "base/log.h"
#include "event/event.h"

struct json_object;

/*
 * Fills `out` with one list for -e, in which each event has the name that cAdvisor's `event` label
 * would have. One file serves a fleet of mixed CPUs, so an event that this machine does not know is
 * left out with a warning, as cAdvisor does; it is an error if none is left.
 */
int cadvisor_read_events(struct buffer *out, const char *path, const struct event_context *context,
                         const struct log *log, struct error *err);

/* The same, for a document that has been parsed. */
int cadvisor_translate(struct buffer *out, struct json_object *document,
                       const struct event_context *context, const struct log *log,
                       struct error *err);

/* Turns a comma list of libpfm's names into one for -e, with the same names. */
int libpfm_translate(struct buffer *out, const char *names, struct error *err);

/* What an event programs, as libpfm or a custom event gives it. */
struct raw_event {
    uint32_t type;
    uint64_t config[3];
    const char *modifiers;
};

/* libpfm4, which is loaded when it is first asked. A zeroed one is not loaded yet. */
struct libpfm {
    void *handle;
};

/* -ENOENT if libpfm is missing or has no such event on this CPU. */
int libpfm_encode(struct libpfm *libpfm, const char *name, struct raw_event *out,
                  struct error *err);

void libpfm_close(struct libpfm *libpfm);
