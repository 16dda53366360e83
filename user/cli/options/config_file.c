#include "cli/command.h"

#include <json.h>
#include <stdio.h>
#include <string.h>

#include "base/json_file.h"

enum {
    CONFIG_SIZE_LIMIT = 4 << 20,
};

/* JSON's writers may spell 50.5 as 5.05E+01 and 100 as 100.0, which options do not take. */
static const char *plain_number(struct invocation *invocation, double number)
{
    char text[400];
    size_t length = (size_t)snprintf(text, sizeof(text), "%.9f", number);

    while (text[length - 1] == '0')
        length--;
    text[length - (text[length - 1] == '.')] = '\0';
    return arena_strdup(&invocation->arena, text);
}

static int apply_value(struct invocation *invocation, const struct option_spec *option,
                       struct json_object *value, struct error *err)
{
    const enum json_type type = json_object_get_type(value);

    if (!option->argument) {
        if (type != json_type_boolean)
            return error_input(err, "'%s' must be true or false, without quotes", option->name);
        return json_object_get_boolean(value) ? invocation_set(invocation, option->name, NULL, err)
                                              : 0;
    }
    if (type != json_type_string && type != json_type_int && type != json_type_double)
        return error_input(err, "'%s' must be %s", option->name,
                           option->kind == OPTION_LIST ? "a string or a list of strings"
                                                       : "one string or number");

    const char *text = type == json_type_double
                           ? plain_number(invocation, json_object_get_double(value))
                           : json_object_get_string(value);

    if (!text)
        return error_no_memory(err);
    if (strlen(text) < (size_t)json_object_get_string_len(value))
        return error_input(err, "'%s' holds a NUL character", option->name);
    return invocation_set(invocation, option->name, text, err);
}

static int apply_key(struct invocation *invocation, const char *key, struct json_object *value,
                     struct error *err)
{
    const struct option_spec *option = invocation_find_option(invocation, key, err);
    int result = 0;

    if (!option)
        return -EINVAL;
    if (strcmp(key, "config") == 0 || strcmp(key, "help") == 0)
        return error_input(err, "'%s' is only for the command line", key);
    if (option->kind != OPTION_LIST || !json_object_is_type(value, json_type_array))
        return apply_value(invocation, option, value, err);
    for (size_t i = 0; result == 0 && i < json_object_array_length(value); i++)
        result = apply_value(invocation, option, json_object_array_get_idx(value, i), err);
    return result;
}

static int apply_object(struct invocation *invocation, struct json_object *object,
                        struct error *err)
{
    if (!json_object_is_type(object, json_type_object))
        return error_input(err, "expected a JSON object, such as {\"containers\": true}");
    json_object_object_foreach(object, key, value) {
        const int result = apply_key(invocation, key, value, err);

        if (result < 0)
            return result;
    }
    return invocation_check(invocation, err);
}

int config_file_apply(struct invocation *invocation, const char *path, struct error *err)
{
    struct json_object *document;
    int result = json_file_read_settings(&document, path, CONFIG_SIZE_LIMIT, err);

    if (result == 0) {
        result = apply_object(invocation, document, err);
        if (result < 0)
            error_prefix(err, "%s", path);
    }
    json_object_put(document);
    return result;
}
