/* The kernels for x86 processors with AMX, whose matrix unit multiplies 16 rows by one block of a
 * panel in one instruction. Its sums are exact, so these agree with the other x86 sets to the bit. */
#define TILE_ROWS 16
#include "kernels.h"

#if defined(__x86_64__) && defined(__linux__) && (__GNUC__ >= 11 || __clang_major__ >= 12)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KERNELS_NAME "avx512-amx"
#define TARGET __attribute__((target("avx2,fma,f16c,avx512f,avx512vl,avx512bw,avx512dq,avx512vnni")))
#define TILE_PANELS 2
#define HAS_VNNI
#include "avx512.h"

static void multiply_matrices(const Linear *, const void *, int, int, int, Destination);
#define MULTIPLY multiply_matrices
#include "generic.h"

enum {
    VECTOR_ROWS = 6, /* so few only wait for the weights, and stay on the vector unit */
    RING = 4,        /* blocks that are on their way from the matrix unit to the vector unit */
};

typedef int32_t Totals[TILE_ROWS][PANEL];

/* Matrix registers 0 to 3 hold totals, 4 and 5 activations, and 6 and 7 weights. */
INLINE void shape_registers(int rows) {
    struct {
        uint8_t palette, reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } shapes = {1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {rows, rows, rows, rows, rows, rows, 16, 16}};
    __asm__ volatile("ldtilecfg %0" ::"m"(shapes));
}

/* Starts one product, and stores the one before it, which has had time to end. */
#define START_PRODUCT(TOTALS, EARLIER, ROWS, WEIGHTS)                                              \
    __asm__ volatile("tilezero %%tmm" #TOTALS "\n\t"                                               \
                     "tileloadd (%1,%3,1), %%tmm" #ROWS "\n\t"                                     \
                     "tileloadd (%2,%3,1), %%tmm" #WEIGHTS "\n\t"                                  \
                     "tdpbsud %%tmm" #WEIGHTS ", %%tmm" #ROWS ", %%tmm" #TOTALS "\n\t"             \
                     "tilestored %%tmm" #EARLIER ", (%4,%3,1)"                                     \
                     : "=m"(ring[EARLIER])                                                         \
                     : "r"(values), "r"(weights), "r"((size_t)BLOCK), "r"(ring[EARLIER]))

/* The matrix unit's place in the work: by panel, then by tile of rows, then by block. */
typedef struct {
    const Quantized *rows;  /* [tiles, blocks] */
    const uint8_t *weights; /* the panel's */
    int panels, tile, block; /* panels: those that are left */
    unsigned started;
} Lead;

INLINE void start_next(Lead *lead, int tiles, int blocks, int integers, Totals ring[RING]) {
    const void *values = lead->rows[lead->tile * blocks + lead->block].values;
    const uint8_t *weights = lead->weights + lead->block * BLOCK * PANEL;
    switch (lead->started++ % RING) {
    case 0: START_PRODUCT(0, 3, 4, 6); break;
    case 1: START_PRODUCT(1, 0, 5, 7); break;
    case 2: START_PRODUCT(2, 1, 4, 6); break;
    case 3: START_PRODUCT(3, 2, 5, 7); break;
    }
    if (++lead->block < integers) return;
    lead->block = 0;
    if (++lead->tile < tiles) return;
    lead->tile = 0;
    /* After the last panel it starts that one again, and those totals are never read. */
    if (--lead->panels > 0) lead->weights += (size_t)blocks * BLOCK * PANEL;
}

/* height: at least the rows of any tile. Those past a tile's own are worked out, and dropped. */
INLINE void multiply_panels(const Linear *layer, const Quantized *all, int count, int height,
                            int first, int end, Destination to) {
    const int blocks = layer->blocks, integers = integer_blocks(layer);
    const Tiles tiles = tiles_of(count);
    const int lines = (BLOCK * PANEL / 64 + tiles.count - 1) / tiles.count;
    const size_t panel_bytes = (size_t)blocks * BLOCK * PANEL;
    _Alignas(64) Totals ring[RING];
    Lead lead = {all, layer->weights + first * panel_bytes, end - first};
    shape_registers(height);
    for (int i = 1; i < RING; i++) start_next(&lead, tiles.count, blocks, integers, ring);
    for (int panel = first, at = first * PANEL; panel < end; panel++, at += PANEL) {
        const uint8_t *weights = layer->weights + panel * panel_bytes;
        uintptr_t ahead = (uintptr_t)weights + panel_bytes;
        const Quantized *rows = all;
        for (int tile = 0, row = 0; tile < tiles.count; tile++) {
            const int size = tiles.least + (tile < tiles.larger);
            wide sums[TILE_ROWS];
            for (int r = 0; r < height; r++) sums[r] = wide_splat(0);
            for (int b = 0; b < integers; b++, rows++) {
                for (int i = 0; i < lines; i++, ahead += 64)
                    __builtin_prefetch((const void *)ahead, 0, 3);
                start_next(&lead, tiles.count, blocks, integers, ring);
                const int32_t(*totals)[PANEL] = ring[lead.started % RING];
#pragma GCC unroll 16
                for (int r = 0; r < height; r++) {
                    const __m512i total =
                        _mm512_add_epi32(_mm512_load_si512(totals[r]), start_total(rows, r));
                    sums[r] = wide_multiply_add(_mm512_cvtepi32_ps(total),
                                                wide_splat(rows->scale[r]), sums[r]);
                    __asm__ volatile("" : "+v"(sums[r])); /* or compilers reorder, and spill */
                }
            }
            for (int b = integers; b < blocks; b++, rows++)
                for (int i = 0; i < OUTLIERS; i++) {
                    const wide part = wide_load((const float *)weights + (b * OUTLIERS + i) * PANEL);
                    for (int r = 0; r < height; r++)
                        sums[r] = wide_multiply_add(part, wide_splat(rows->outliers[r][i]), sums[r]);
                }
            const wide scales = wide_load(layer->scales + at), bias = wide_load(layer->bias + at);
#pragma GCC unroll 16
            for (int r = 0; r < height; r++)
                if (r < size) finish_outputs(sums[r], scales, bias, to, row + r, at);
            row += size;
        }
    }
    __asm__ volatile("tilerelease"); /* or each switch of threads would save 8 KB */
}

KERNEL void multiply_matrices(const Linear *layer, const void *rows, int count, int first_strip,
                              int end_strip, Destination to) {
    const int first = first_strip * (STRIP / PANEL), end = end_strip * (STRIP / PANEL);
    const Tiles tiles = tiles_of(count);
    const int height = tiles.least + (tiles.larger > 0);
    /* Constants let the compiler keep the sums in registers. */
    if (count <= VECTOR_ROWS) multiply(layer, rows, count, first_strip, end_strip, to);
    else if (height <= 8) multiply_panels(layer, rows, count, 8, first, end, to);
    else if (height <= 12) multiply_panels(layer, rows, count, 12, first, end, to);
    else multiply_panels(layer, rows, count, 16, first, end, to);
}

const Kernels *avx512_amx_kernels(void) {
    enum { AMX_TILE_AND_INT8 = 3 << 24, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    unsigned eax, ebx, ecx, edx;
    const bool runs = avx512_vnni_kernels() && __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) &&
                      (edx & AMX_TILE_AND_INT8) == AMX_TILE_AND_INT8 &&
                      syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
    return runs ? &kernels : NULL;
}
#else
const Kernels *avx512_amx_kernels(void) { return NULL; }
#endif
