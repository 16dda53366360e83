#include "event/internal.h"

#include <ctype.h>
#include <string.h>

#define KNOWN_LETTERS "ukhGHIpPDeWSbRX"

enum {
    PRECISE_LIMIT = 3,
    EXCLUDE_LEVELS = EXCLUDE_USER | EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR,
    EXCLUDE_SIDES = EXCLUDE_GUEST | EXCLUDE_HOST,
};

bool modifiers_are_known(const char *letters, size_t length)
{
    return length > 0 && strspn(letters, KNOWN_LETTERS) >= length;
}

static bool has(const struct modifiers *modifiers, char letter)
{
    return modifiers->length > 0 && memchr(modifiers->letters, letter, modifiers->length);
}

static int refuse_letter(char letter, struct error *err)
{
    const int result = isalnum((unsigned char)letter)
                           ? error_input(err, "unknown modifier '%c'", letter)
                           : error_input(err, "expected a modifier");

    error_hint(err, "u user, k kernel, h hypervisor, G guest, H host, I not idle, p precise, "
                    "D pinned, e exclusive, W weak group");
    return result;
}

int modifiers_read(struct modifiers *modifiers, const char **at, bool of_group, struct error *err)
{
    *modifiers = (struct modifiers){.letters = *at};
    do {
        const char letter = **at;

        if (!modifiers_are_known((const char[]){letter, '\0'}, 1))
            return refuse_letter(letter, err);
        if (letter != 'p' && has(modifiers, letter))
            return error_input(err, "the modifier '%c' is given twice", letter);
        if (letter == 'W' && !of_group)
            return error_input(err, "the modifier 'W' is for groups, as in {cycles,branches}:W");
        modifiers->length++;
    } while (isalnum((unsigned char)*++*at));
    return 0;
}

/* The first letter of a kind shuts out the rest of its kind; later ones let more in. */
static uint32_t exclude_by(uint32_t bits, const struct modifiers *modifiers)
{
    const uint32_t levels = (has(modifiers, 'u') ? EXCLUDE_USER : 0U) |
                            (has(modifiers, 'k') ? EXCLUDE_KERNEL : 0U) |
                            (has(modifiers, 'h') ? EXCLUDE_HYPERVISOR : 0U);
    const uint32_t sides =
        (has(modifiers, 'G') ? EXCLUDE_GUEST : 0U) | (has(modifiers, 'H') ? EXCLUDE_HOST : 0U);

    if (levels && !(bits & EXCLUDE_LEVELS))
        bits |= EXCLUDE_LEVELS;
    if (sides && !(bits & EXCLUDE_SIDES))
        bits |= EXCLUDE_SIDES;
    if (has(modifiers, 'I'))
        bits |= EXCLUDE_IDLE;
    return bits & ~(levels | sides);
}

int modifiers_apply(struct event *event, const struct modifiers *own, const struct modifiers *group,
                    struct error *err)
{
    const struct modifiers *const layers[] = {own, group};
    uint32_t exclude = 0;
    size_t precise = 0;

    for (size_t i = 0; i < LENGTH_OF(layers); i++) {
        const struct modifiers *layer = layers[i];

        exclude = exclude_by(exclude, layer);
        for (size_t letter = 0; letter < layer->length; letter++)
            precise += layer->letters[letter] == 'p';
        event->pinned |= has(layer, 'D');
        event->exclusive |= has(layer, 'e');
        event->weak |= has(layer, 'W');
        event->prefers_bpf |= has(layer, 'b');
        event->retire_latency |= has(layer, 'R');
        event->no_regroup |= has(layer, 'X');
    }
    if (precise > PRECISE_LIMIT)
        return error_input(err, "the highest precise level is ppp");
    event->precise = has(own, 'P') || has(group, 'P') ? PRECISE_HIGHEST : (uint8_t)precise;
    for (size_t i = 0; event->origin != EVENT_FROM_TOOL && i < event->instance_count; i++)
        event->instances[i].key.exclude = exclude;
    return 0;
}
