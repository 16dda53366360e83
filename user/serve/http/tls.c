/* A web configuration's certificates and versions, as GnuTLS takes them. */
#include <gnutls/x509.h>
#include <string.h>
#include <time.h>

#include "base/file.h"
#include "serve/http/web_config.h"

static const char *pem_name(const struct pem_source *pem, const char *key)
{
    return pem->path ? pem->path : key;
}

static int read_pem(struct buffer *out, const struct pem_source *pem, struct error *err)
{
    int result = 0;

    if (pem->path)
        result = file_read(out, WEB_FILE_SIZE_LIMIT, "%s", pem->path);
    else if (pem->text)
        buffer_add_text(out, pem->text);
    if (result < 0)
        error_set(err, ERROR_INPUT, -result, "cannot read %s", pem->path);
    return out->failed ? error_no_memory(err) : result;
}

static gnutls_datum_t datum_of(const struct buffer *pem)
{
    return (gnutls_datum_t){(uint8_t *)pem->bytes, (uint32_t)pem->length};
}

static int set_certificate(struct web_config *config, const struct buffer *certificate,
                           const struct buffer *key, struct error *err)
{
    const gnutls_datum_t certificate_datum = datum_of(certificate), key_datum = datum_of(key);
    const char *certificate_name = pem_name(&config->certificate, "cert");
    const char *key_name = pem_name(&config->key, "key");

    if (!strstr(buffer_text(certificate), "CERTIFICATE-----"))
        return error_input(err, "%s holds no certificate in PEM form", certificate_name);
    if (!strstr(buffer_text(key), "PRIVATE KEY-----"))
        return error_input(err, "%s holds no private key in PEM form", key_name);

    const int status = gnutls_certificate_set_x509_key_mem(config->credentials, &certificate_datum,
                                                           &key_datum, GNUTLS_X509_FMT_PEM);

    if (status < 0)
        return error_input(err, "cannot use %s with %s: %s", certificate_name, key_name,
                           gnutls_strerror(status));
    return 0;
}

/* A client without a certificate gets this far only where that is allowed. */
static int verify_client(gnutls_session_t session)
{
    uint8_t purpose[] = GNUTLS_KP_TLS_WWW_CLIENT;
    gnutls_typed_vdata_st demand = {GNUTLS_DT_KEY_PURPOSE_OID, purpose, 0};
    uint32_t count = 0, faults = 0;

    if (!gnutls_certificate_get_peers(session, &count))
        return 0;
    return gnutls_certificate_verify_peers(session, &demand, 1, &faults) < 0 || faults
               ? GNUTLS_E_CERTIFICATE_ERROR
               : 0;
}

static int set_client_ca(struct web_config *config, const struct buffer *pem, struct error *err)
{
    const gnutls_datum_t datum = datum_of(pem);

    if (!config->client_ca.text && !config->client_ca.path)
        return 0;
    if (gnutls_certificate_set_x509_trust_mem(config->credentials, &datum, GNUTLS_X509_FMT_PEM) < 1)
        return error_input(err, "%s holds no usable certificate in PEM form",
                           pem_name(&config->client_ca, "client_ca"));
    if (config->client_auth >= CLIENT_AUTH_VERIFY_IF_GIVEN)
        gnutls_certificate_set_verify_function(config->credentials, verify_client);
    return 0;
}

static int set_priority(struct web_config *config, struct error *err)
{
    struct buffer text = {0};

    buffer_add_text(&text, "NORMAL:-VERS-ALL");
    for (int minor = (int)config->max_version; minor >= (int)config->min_version; minor--)
        buffer_printf(&text, ":+VERS-TLS1.%d", minor);
    if (config->prefer_server_ciphers)
        buffer_add_text(&text, ":%SERVER_PRECEDENCE");

    const int status = text.failed ? GNUTLS_E_MEMORY_ERROR
                                   : gnutls_priority_init(&config->priority, text.bytes, NULL);

    buffer_free(&text);
    if (status < 0)
        return error_input(err, "cannot offer these versions of TLS: %s", gnutls_strerror(status));
    return 0;
}

int tls_load(struct web_config *config, struct error *err)
{
    struct buffer certificate = {0}, key = {0}, client_ca = {0};
    int result = read_pem(&certificate, &config->certificate, err);

    if (result == 0)
        result = read_pem(&key, &config->key, err);
    if (result == 0)
        result = read_pem(&client_ca, &config->client_ca, err);
    if (result == 0 && gnutls_certificate_allocate_credentials(&config->credentials) < 0)
        result = error_no_memory(err);
    if (result == 0)
        result = set_certificate(config, &certificate, &key, err);
    if (result == 0)
        result = set_client_ca(config, &client_ca, err);
    if (result == 0)
        result = set_priority(config, err);
    buffer_free(&certificate);
    buffer_free(&key);
    buffer_free(&client_ca);
    return result;
}

void tls_warn_of_dates(const struct web_config *config, const struct log *log)
{
    const time_t now = time(NULL);
    gnutls_x509_crt_t *chain;
    uint32_t count;
    const char *fault = NULL;

    if (!config || !config->has_tls ||
        gnutls_certificate_get_x509_crt(config->credentials, 0, &chain, &count) < 0)
        return;
    for (uint32_t i = 0; i < count; i++) {
        if (gnutls_x509_crt_get_expiration_time(chain[i]) < now)
            fault = "has expired";
        else if (gnutls_x509_crt_get_activation_time(chain[i]) > now)
            fault = "is not valid yet";
        gnutls_x509_crt_deinit(chain[i]);
    }
    gnutls_free(chain);
    if (fault)
        log_printf(log, LOG_LEVEL_WARNING,
                   "a certificate in %s %s, so clients that check it will refuse it",
                   pem_name(&config->certificate, "cert"), fault);
}

bool tls_configure_session(const struct web_config *config, gnutls_session_t session)
{
    static const gnutls_certificate_request_t requests[] = {
        [CLIENT_AUTH_NONE] = GNUTLS_CERT_IGNORE,
        [CLIENT_AUTH_REQUEST] = GNUTLS_CERT_REQUEST,
        [CLIENT_AUTH_REQUIRE_ANY] = GNUTLS_CERT_REQUIRE,
        [CLIENT_AUTH_VERIFY_IF_GIVEN] = GNUTLS_CERT_REQUEST,
        [CLIENT_AUTH_REQUIRE_AND_VERIFY] = GNUTLS_CERT_REQUIRE,
    };

    /* The certificate comes last: a session that is only half set up has none, and fails. */
    gnutls_certificate_server_set_request(session, requests[config->client_auth]);
    return gnutls_priority_set(session, config->priority) >= 0 &&
           gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, config->credentials) >= 0;
}
