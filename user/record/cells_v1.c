/* Reads the cells of a recording of version 1, which has them one after the other. */
#include "record/internal.h"

/* Two bits for each reading of a cell. */
enum shape {
    SHAPE_ABSENT,
    SHAPE_SAME_TIMES, /* only a count: the times are those of the reading before it in the cell */
    SHAPE_WHOLE,
    SHAPE_FAILED,
    SHAPES_PER_BYTE = 4,
};

static void take_readings(struct cursor *in, struct reading *readings, uint32_t count)
{
    const struct cursor shapes = take_part(in, (count + SHAPES_PER_BYTE - 1) / SHAPES_PER_BYTE);
    struct reading reading = {0};

    for (uint32_t i = 0; i < count && !in->failed; i++) {
        const uint8_t byte = (uint8_t)shapes.at[i / SHAPES_PER_BYTE];
        const enum shape shape = byte >> i % SHAPES_PER_BYTE * 2 & 3;

        if (shape == SHAPE_ABSENT)
            continue;
        reading.state = shape == SHAPE_FAILED ? READING_FAILED : READING_OK;
        reading.count = take_number(in);
        if (shape != SHAPE_SAME_TIMES) {
            reading.enabled = take_number(in);
            reading.running = reading.enabled - take_number(in);
        }
        readings[i] = reading;
    }
}

int cells_decode_v1(struct snapshot *snapshot, struct cursor *in, struct error *err)
{
    uint32_t count;
    const int result = cells_take_count(in, snapshot, &count, err);

    for (uint32_t i = 0; result == 0 && i < count; i++) {
        const uint64_t owner = take_number(in) - OWNER_BIAS;
        const uint32_t cpu = take_at_most(in, CPU_LIMIT) - CPU_BIAS;

        if (!cursor_require(in, cells_know_owner(snapshot, owner)))
            break;

        struct reading *readings = snapshot_add_cell(snapshot, owner, cpu);

        if (!readings)
            return error_no_memory(err);
        take_readings(in, readings, snapshot->counter_count);
    }
    return result;
}
