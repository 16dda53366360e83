/*
 * Passes serve's snapshots on: to the clients of its socket, and to its history. Neither ever makes
 * the loop wait, and a failure of either does not stop the counting.
 */
#pragma once

#include "api/feed.h"
#include "record/folder.h"

/* What these point to must outlive it. */
struct sharing_options {
    const char *socket;       /* as it was given, or NULL */
    const char *socket_group; /* or NULL */
    const char *state;        /* the folder; NULL for no history */
    uint64_t history_interval_ns;
    struct rotation history;
    uint64_t *history_failures; /* counted up; it must outlive the sharing */
};

struct sharing;

/* The feed is attached. */
int sharing_open(struct sharing **out, struct feed *feed, const struct sharing_options *options,
                 struct error *err);

/* The feed is counting, and its sink is set: that sink goes on getting every snapshot first. */
void sharing_start(struct sharing *sharing);

/* When to call sharing_work(). The descriptor may be -1. */
int sharing_fd(const struct sharing *sharing);
uint64_t sharing_deadline(const struct sharing *sharing);

/* It fails only if the feed does. */
int sharing_work(struct sharing *sharing, struct error *err);

/* Takes a last snapshot, if anybody is there for it. */
int sharing_shut_down(struct sharing *sharing, struct error *err);

/* Hands over what was counted until the last snapshot. NULL is allowed. */
void sharing_close(struct sharing *sharing);

/* Its two parts. `header` is how a recording of the feed begins, and must outlive them. */

struct clients;

/* `*out` stays NULL if there is to be no socket, or the default one cannot be had. */
int clients_open(struct clients **out, const struct feed *feed,
                 const struct sharing_options *options, const struct buffer *header,
                 struct error *err);
int clients_fd(const struct clients *clients);
uint64_t clients_deadline(const struct clients *clients);
void clients_add(struct clients *clients, const struct snapshot *snapshot);

/* Accepts, reads and writes. If it returns true, take a snapshot and call clients_answer(). */
bool clients_serve(struct clients *clients);
void clients_answer(struct clients *clients);
void clients_close(struct clients *clients);

struct history_writer;

int history_writer_open(struct history_writer **out, const struct feed *feed,
                        const struct sharing_options *options, const struct buffer *header,
                        struct error *err);
uint64_t history_writer_deadline(const struct history_writer *history);
void history_writer_add(struct history_writer *history, const struct snapshot *snapshot);

/* For when the deadline has passed and a snapshot was taken. */
void history_writer_end_interval(struct history_writer *history);
void history_writer_close(struct history_writer *history);

/* A listening Unix socket that only its owner and its group can connect to. */

struct unix_listener {
    int fd;
    const char *path;
    uint64_t inode;
};

/* It replaces a socket that nobody listens on, and nothing else. `group` may be NULL. */
int unix_listener_open(struct unix_listener *listener, const char *path, const char *group,
                       struct error *err);
void unix_listener_close(struct unix_listener *listener);
