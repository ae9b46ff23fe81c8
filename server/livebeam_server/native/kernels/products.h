/* The dense and the sparse product, a part of generic.h. */

#ifndef TILE_PANELS
#define TILE_PANELS 1

INLINE void add_outliers(int count, const float *weights, const Quantized *rows, floats sums[][2]) {
    for (int i = 0; i < OUTLIERS; i++)
        for (int r = 0; r < count; r++)
            for (int side = 0; side < 2; side++)
                sums[r][side] = multiply_add(load(weights + i * PANEL + 8 * side),
                                             splat(rows->outliers[r][i]), sums[r][side]);
}

/* While it works, a tile fetches `lines` cache lines a block of the weights from `ahead`. */
INLINE void multiply_tile(const Linear *layer, int count, const Quantized *rows, int panel,
                          Destination to, int row, uintptr_t ahead, int lines) {
    const int blocks = layer->blocks, integers = integer_blocks(layer), column = panel * PANEL;
    const uint8_t *weights = layer->weights + (size_t)column * blocks * BLOCK;
    floats sums[TILE_ROWS][2];
    for (int r = 0; r < count; r++) prefetch_outputs(to, row + r, column + 2 * PANEL);
    for (int r = 0; r < count; r++) sums[r][0] = sums[r][1] = splat(0);
    for (int b = 0; b < blocks; b++) {
        for (int i = 0; i < lines; i++, ahead += 64) __builtin_prefetch((const void *)ahead, 0, 2);
        const uint8_t *block = weights + b * BLOCK * PANEL;
        if (b < integers) add_block(count, block, rows + b, sums);
        else add_outliers(count, (const float *)block, rows + b, sums);
    }
    for (int side = 0, at = column; side < 2; side++, at += 8) {
        const floats scales = load(layer->scales + at), bias = load(layer->bias + at);
        for (int r = 0; r < count; r++)
            finish_outputs(sums[r][side], scales, bias, to, row + r, at);
    }
}
#endif

KERNEL void multiply(const Linear *layer, const void *quantized, int count, int first_strip,
                     int end_strip, Destination to) {
    const size_t panel_bytes = (size_t)layer->blocks * BLOCK * PANEL;
    const Tiles tiles = tiles_of(count);
    const int share = (BLOCK * PANEL / 64 + tiles.count - 1) / tiles.count;
    for (int panel = first_strip * (STRIP / PANEL); panel < end_strip * (STRIP / PANEL);
         panel += TILE_PANELS) {
        /* Many rows fetch the next panel between them. A lone tile only looks a little ahead. */
        uintptr_t ahead = (uintptr_t)layer->weights + panel * panel_bytes;
        ahead += tiles.count > 1 || TILE_PANELS > 1 ? TILE_PANELS * panel_bytes : 2048;
        for (int tile = 0, row = 0; tile < tiles.count; tile++) {
            const int size = tiles.least + (tile < tiles.larger);
            const Quantized *own = (const Quantized *)quantized + (size_t)tile * layer->blocks;
            const int lines = tile * share < BLOCK * PANEL / 64 ? share : 0;
#define TILE(SIZE)                                                                                 \
    case SIZE:                                                                                     \
        multiply_tile(layer, SIZE, own, panel, to, row, ahead, lines);                             \
        break;
            switch (size) { TILE(1) TILE(2) TILE(3) TILE(4) TILE(5) TILE(6) }
#undef TILE
            ahead += (size_t)lines * layer->blocks * 64;
            row += size;
        }
    }
}

/* Adds up `width` outputs from `at` on, over the weights' rows that start at `offsets`. */
INLINE void add_columns(const Linear *layer, const float *values, const uint32_t *offsets,
                        int count, int at, int width, Destination to) {
    const int8_t *weights = (const int8_t *)layer->weights + at;
    wide sums[ACCUMULATORS];
    for (int i = 0; i < width / WIDE; i++) sums[i] = wide_splat(0);
    for (int n = 0; n < count; n++) {
        const int8_t *strip = weights + offsets[n];
        for (int i = 0; i < width; i += 64) __builtin_prefetch(strip + width + i, 0, 2);
        for (int i = 0; i < width / WIDE; i++)
            sums[i] =
                wide_multiply_add(wide_splat(values[n]), wide_bytes(strip + WIDE * i), sums[i]);
    }
    for (int i = 0; i < width / WIDE; i++, at += WIDE)
        finish_outputs(sums[i], wide_load(layer->scales + at), wide_load(layer->bias + at), to, 0,
                       at);
}

KERNEL int multiply_sparse(const Linear *layer, const float *row, Destination to, float *scratch) {
    const int inputs = layer->inputs, outputs = (int)padded_outputs(layer->outputs);
    float *values = scratch;
    uint32_t *offsets = (uint32_t *)(scratch + inputs);
    int count = 0, at = 0;
    for (int start = 0; start < inputs; start += 64) {
        uint64_t positive = 0;
        for (int i = 0; i < 64; i += WIDE)
            positive |= (uint64_t)positive_lanes(wide_load(row + start + i)) << i;
        if (inputs - start < 64) positive &= ((uint64_t)1 << (inputs - start)) - 1;
        for (; positive; positive &= positive - 1, count++) {
            const int column = start + __builtin_ctzll(positive);
            values[count] = row[column] * layer->balance[column];
            offsets[count] = (uint32_t)column * outputs;
            for (int i = 0; i < 8 * WIDE; i += 64)
                __builtin_prefetch(layer->weights + offsets[count] + i, 0, 2);
        }
    }
    for (; at + 8 * WIDE <= outputs; at += 8 * WIDE)
        add_columns(layer, values, offsets, count, at, 8 * WIDE, to);
    if (at < outputs) add_columns(layer, values, offsets, count, at, STRIP, to);
    return count;
}
