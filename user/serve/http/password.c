/* Checks the passwords of basic authentication against their bcrypt hashes. */
#include <crypt.h>
#include <gnutls/crypto.h>
#include <string.h>

#include "base/clock.h"
#include "base/job.h"
#include "serve/http/web_config.h"

struct password_check {
    struct job job;
    struct web_user *user; /* NULL for a stranger */
    const char *hash;
    uint8_t digest[DIGEST_SIZE];
    bool matches; /* the job's result */
    struct crypt_data scratch;
    char password[];
};

static struct web_user *find_user(const struct web_config *config, const char *name)
{
    ARRAY_FOR_EACH(user, &config->users) {
        if (strcmp(user->name, name) == 0)
            return user;
    }
    return NULL;
}

/* Keyed by the salted hash, so that equal passwords do not look alike in memory. */
static bool make_digest(uint8_t out[DIGEST_SIZE], const char *hash, const char *password)
{
    return gnutls_hmac_fast(GNUTLS_MAC_SHA256, hash, strlen(hash), password, strlen(password),
                            out) == 0;
}

bool password_has_passed(const struct web_config *config, const char *user, const char *password)
{
    const struct web_user *known = find_user(config, user);
    uint8_t digest[DIGEST_SIZE];

    return known && known->has_passed && make_digest(digest, known->hash, password) &&
           gnutls_memcmp(digest, known->passed, DIGEST_SIZE) == 0;
}

static void run_bcrypt(void *context)
{
    struct password_check *check = context;
    const char *hash =
        crypt_rn(check->password, check->hash, &check->scratch, sizeof(check->scratch));

    check->matches = hash && strlen(hash) == strlen(check->hash) &&
                     gnutls_memcmp(hash, check->hash, strlen(hash)) == 0;
}

static void free_check(struct password_check *check)
{
    job_close(&check->job);
    explicit_bzero(check, sizeof(*check) + strlen(check->password));
    free(check);
}

struct password_check *password_check_start(struct web_config *config, const char *user,
                                            const char *password)
{
    const size_t size = strlen(password) + 1;
    struct password_check *check = calloc(1, sizeof(*check) + size);

    if (!check)
        return NULL;
    memcpy(check->password, password, size);
    check->user = find_user(config, user);
    /* A stranger waits as long as a user, so the time of a refusal tells no names. */
    check->hash = check->user ? check->user->hash : config->users.items[0].hash;
    if (make_digest(check->digest, check->hash, password) &&
        job_open(&check->job, &(struct error){0}) == 0 &&
        job_start(&check->job, run_bcrypt, check) == 0)
        return check;
    free_check(check);
    return NULL;
}

bool password_check_end(struct password_check *check, bool wait, bool *passed)
{
    if (!job_finish(&check->job, wait ? TIME_NEVER : 0))
        return false;
    *passed = check->user && check->matches;
    if (*passed) {
        memcpy(check->user->passed, check->digest, DIGEST_SIZE);
        check->user->has_passed = true;
    }
    free_check(check);
    return true;
}
