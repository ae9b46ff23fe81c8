/* The Python face of the kernels. Checks every array's type, shape and indices, then lets go of the
 * GIL. _kernels.pyi documents the calls. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <pthread.h>
#if defined(__GLIBC__)
#include <malloc.h>
#endif

#include "program.h"

#include "arrays.h"

#define LAYER_NAME "livebeam.Linear"
#define PROGRAM_NAME "livebeam.Program"

static const Kernels *available[6], *kernels;
static pthread_mutex_t one_caller = PTHREAD_MUTEX_INITIALIZER;

/* Runs a statement without the GIL, unless a check has failed. */
#define RUN(arrays, ...)                                                                           \
    if (!(arrays).failed) {                                                                        \
        Py_BEGIN_ALLOW_THREADS pthread_mutex_lock(&one_caller);                                    \
        __VA_ARGS__;                                                                               \
        pthread_mutex_unlock(&one_caller);                                                         \
        Py_END_ALLOW_THREADS                                                                       \
    }

/* A packed layer, which keeps hold of its storage and its norm. */
typedef struct {
    Linear linear;
    Arrays held;
} Layer;

static void free_layer(PyObject *capsule) {
    Layer *layer = PyCapsule_GetPointer(capsule, LAYER_NAME);
    Py_XDECREF(finish(&layer->held, OK));
    PyMem_Free(layer);
}

static size_t packed_bytes(size_t outputs, size_t inputs, size_t outliers) {
    outputs = padded_outputs(outputs);
    inputs = ((inputs + BLOCK - 1) / BLOCK + outliers / OUTLIERS) * BLOCK;
    return outputs * inputs + sizeof(float) * (2 * outputs + inputs);
}

static PyObject *packed_size(PyObject *self, PyObject *args) {
    unsigned outputs, inputs, outliers;
    if (!PyArg_ParseTuple(args, "III", &outputs, &inputs, &outliers)) return NULL;
    return PyLong_FromSize_t(packed_bytes(outputs, inputs, outliers));
}

static PyObject *pack(PyObject *self, PyObject *args) {
    PyObject *storage, *weight, *bias, *norm, *fit;
    int activation, gated, sparse, are_halves;
    if (!PyArg_ParseTuple(args, "OOpOOippO", &storage, &weight, &are_halves, &bias, &norm,
                          &activation, &gated, &sparse, &fit))
        return NULL;
    Layer *layer = PyMem_Calloc(1, sizeof(Layer));
    PyObject *capsule = layer ? PyCapsule_New(layer, LAYER_NAME, free_layer) : PyErr_NoMemory();
    if (!capsule) return PyMem_Free(layer), NULL;

    Arrays arrays = {0}, *held = &layer->held;
    Linear *linear = &layer->linear;
    Array weights = borrow(&arrays, weight, "weight", are_halves ? 'e' : 'f', false, ANY, ANY);
    const float *biases = optional_vector(&arrays, bias, "bias", weights.rows);
    if (weights.columns < 1) refuse(&arrays, "weight", "is empty");
    if (activation < 0 || activation >= ACT_COUNT || (gated && activation == ACT_NONE))
        refuse(&arrays, "activation", "is unknown");
    if (sparse && (activation != ACT_RELU || gated || norm != Py_None || fit != Py_None))
        refuse(&arrays, "a sparse layer", "has the wrong activation or norm");
    held->failed = arrays.failed;
    const float *balance = borrow_fit(held, fit, weights.columns, linear);
    Array room = borrow(held, storage, "storage", 'B', true, 0, ANY);
    if ((size_t)room.columns <
            packed_bytes(weights.rows, weights.columns, linear->outlier_blocks * OUTLIERS) ||
        (uintptr_t)room.data % 4)
        refuse(held, "storage", "is too small or misaligned");
    linear->norm = borrow_norm(held, norm, weights.columns);

    Outcome outcome = OK;
    if (!(arrays.failed = held->failed)) {
        linear->inputs = weights.columns;
        linear->blocks = divide_up(weights.columns, BLOCK) + linear->outlier_blocks;
        linear->outputs = weights.rows;
        linear->activation = activation, linear->gated = gated;
        linear->sparse = sparse;
        size_t outputs = padded_outputs(linear->outputs);
        linear->weights = room.data;
        linear->scales = (float *)(linear->weights + outputs * linear->blocks * BLOCK);
        linear->bias = linear->scales + outputs;
        linear->balance = linear->bias + outputs;
        memset(linear->bias, 0, sizeof(float) * outputs);
        if (biases) memcpy(linear->bias, biases, sizeof(float) * linear->outputs);
        for (int i = 0; balance && i < linear->blocks * BLOCK; i++)
            linear->balance[i] = i < linear->inputs ? balance[i] : 1;
        RUN(arrays, outcome = pack_linear(kernels, linear, weights.data, are_halves))
    }
    PyObject *done = finish(&arrays, outcome);
    if (!done) return Py_DECREF(capsule), NULL;
    Py_DECREF(done);
    return capsule;
}

/* A program, which keeps hold of its layers and arrays, and knows what a batch must bring. */
typedef struct {
    Program program;
    Instruction *instructions;
    Arrays *held; /* one for each instruction */
    PyObject *given;
    const float *frequencies; /* of its latest ROTATE */
    bool has[KINDS], has_source;
    int widths[KINDS], caches, token_limit, position_limit, vocabulary;
    size_t observed_width;
} Compiled;

static void free_program(PyObject *capsule) {
    Compiled *compiled = PyCapsule_GetPointer(capsule, PROGRAM_NAME);
    for (int i = 0; i < compiled->program.count; i++) Py_XDECREF(finish(&compiled->held[i], OK));
    Py_XDECREF(compiled->given);
    PyMem_Free(compiled->instructions), PyMem_Free(compiled->held), PyMem_Free(compiled);
}

static bool read_instruction(Compiled *compiled, PyObject *fields, Instruction *in, Arrays *held) {
    PyObject *layer, *norm, *table, *numbers, *mean_row, *shares;
    int kind, accumulate, by_position, to_source;
    if (!PyArg_Parse(fields, "(iiiipppOOOiifOOiO(ii))", &kind, &in->from, &in->to, &in->width,
                     &accumulate, &by_position, &to_source, &layer, &norm, &table, &in->cache,
                     &in->column, &in->scale, &numbers, &mean_row, &in->window, &shares,
                     &in->padding.rows, &in->padding.whole))
        return false;
    if (kind < 0 || kind >= KINDS || smaller(in->from, in->to) < 0 ||
        greater(in->from, in->to) >= BUFFERS || in->width < 0 || in->cache < 0 || in->column < 0 ||
        in->window < 0 || in->padding.rows < 0)
        return refuse(held, "an instruction", "is out of range"), false;
    in->kind = kind, in->accumulate = accumulate, in->by_position = by_position,
    in->to_source = to_source;
    const Heads heads = compiled->program.heads;
    if ((kind == MULTIPLY || kind == SELECT) &&
        !(in->layer = PyCapsule_GetPointer(layer, LAYER_NAME)))
        return false;
    if (kind == MULTIPLY && (size_t)in->column + in->layer->inputs > compiled->observed_width)
        compiled->observed_width = (size_t)in->column + in->layer->inputs;
    if (kind == EMBED || kind == SELECT) {
        Array rows = borrow(held, table, "table", 'e', false, ANY, in->width);
        in->table = rows.data, in->table_rows = rows.rows;
        int *limit = by_position ? &compiled->position_limit : &compiled->token_limit;
        if (kind == EMBED) *limit = smaller(*limit, rows.rows);
    }
    if (kind == NORMALIZE && !(in->norm = borrow_norm(held, norm, in->width)).gain)
        refuse(held, "norm", "has the wrong type");
    if (kind == NORMALIZE_HEADS &&
        (!(in->norm = borrow_norm(held, norm, heads.size)).gain || in->from != in->to))
        refuse(held, "norm", "has the wrong type");
    if (kind == ROTATE) {
        in->numbers = borrow(held, numbers, "frequencies", 'f', false, 0, heads.size / 2).data;
        in->same_angles = in->numbers == compiled->frequencies;
        compiled->frequencies = in->numbers;
    }
    if ((kind == ROTATE || kind == NORMALIZE_HEADS) && in->width % heads.size)
        refuse(held, "a run of heads", "has the wrong width");
    if (kind == STORE || kind == RECUR) in->width = 2 * heads.keys * heads.size;
    if (kind == ATTEND || kind == TOGETHER) in->width = heads.queries * heads.size;
    if (kind == ATTEND && to_source)
        in->shares = optional_vector(held, shares, "shares", heads.queries);
    if (kind == ATTEND && numbers != Py_None) {
        Array bias = borrow(held, numbers, "bias", 'f', false, ANY, heads.queries);
        in->numbers = bias.data, in->reach = (bias.rows - 1) / 2;
    }
    if (kind == TOGETHER && table != Py_None) {
        Array keys = borrow(held, table, "table", 'e', false, ANY, in->width);
        in->table = keys.data, in->reach = (keys.rows - 1) / 2;
        in->numbers = borrow(held, numbers, "shift", 'f', false, 0, in->width).data;
    }
    if (kind == CONVOLVE) {
        in->width = heads.keys * heads.size;
        Array taps = borrow(held, numbers, "taps", 'f', false, ANY, in->width);
        in->numbers = taps.data, in->reach = taps.rows / 2 - 1;
        if (taps.rows % 2) refuse(held, "taps", "has the wrong shape");
    }
    if (kind == SELECT) {
        in->numbers = optional_vector(held, numbers, "bias", compiled->vocabulary = in->table_rows);
        if (mean_row != Py_None)
            in->mean_row = borrow(held, mean_row, "mean_row", 'e', false, 0, in->width).data;
        if (in->layer->outputs != in->table_rows || in->layer->sparse)
            refuse(held, "table", "has the wrong shape");
    }
    if ((kind == LOAD || kind == SAVE || kind == SELECT) && compiled->has[kind])
        refuse(held, "an instruction", "is wrongly repeated");
    compiled->has[kind] = true, compiled->widths[kind] = in->width,
    compiled->has_source |= in->to_source;
    if ((kind >= STORE && kind <= TOGETHER) || kind == RECUR || kind == CONVOLVE)
        compiled->caches = greater(compiled->caches, in->cache + 1);
    return !held->failed;
}

static PyObject *compile(PyObject *self, PyObject *args) {
    Heads heads;
    PyObject *given;
    if (!PyArg_ParseTuple(args, "(iii)O!", &heads.queries, &heads.keys, &heads.size, &PyTuple_Type,
                          &given))
        return NULL;
    if (heads.queries < 1 || heads.keys < 1 || heads.size < 1 || heads.queries % heads.keys)
        return PyErr_Format(PyExc_ValueError, "the heads have the wrong shape");
    const int count = (int)PyTuple_GET_SIZE(given);
    Compiled *compiled = PyMem_Calloc(1, sizeof(Compiled));
    PyObject *capsule =
        compiled ? PyCapsule_New(compiled, PROGRAM_NAME, free_program) : PyErr_NoMemory();
    if (!capsule) return PyMem_Free(compiled), NULL;
    compiled->given = Py_NewRef(given), compiled->token_limit = compiled->position_limit = INT_MAX;
    compiled->instructions = PyMem_Calloc(count, sizeof(Instruction));
    compiled->held = PyMem_Calloc(count, sizeof(Arrays));
    if (!compiled->instructions || !compiled->held) return Py_DECREF(capsule), PyErr_NoMemory();
    compiled->program = (Program){heads, compiled->instructions, count};
    for (int i = 0; i < count; i++)
        if (!read_instruction(compiled, PyTuple_GET_ITEM(given, i), compiled->instructions + i,
                              compiled->held + i))
            return Py_DECREF(capsule), NULL;
    return capsule;
}

static PyObject *run(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"",       "",      "cache",  "slot_count", "tokens",  "slots", "own",
                            "source", "query", "loaded", "saved",      "weights", "tally",
                            "observed", "allowed", NULL};
    PyObject *capsule, *cache = Py_None, *tokens = Py_None, *slots = Py_None, *own = Py_None;
    PyObject *source = Py_None, *query = Py_None, *loaded = Py_None, *saved = Py_None;
    PyObject *weights = Py_None, *tally = Py_None, *observed = Py_None, *allowed = Py_None;
    Batch b = {0};
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "Oi|$OiOOOOOOOOOOO", names, &capsule, &b.rows,
                                     &cache, &b.slot_count, &tokens, &slots, &own, &source, &query,
                                     &loaded, &saved, &weights, &tally, &observed, &allowed))
        return NULL;
    Compiled *c = PyCapsule_GetPointer(capsule, PROGRAM_NAME);
    if (!c) return NULL;
    Arrays arrays = {0}, *a = &arrays;
    if (b.rows < 1 || b.slot_count < 0) refuse(a, "a count", "is out of range");
    if (c->caches) {
        const Heads heads = c->program.heads;
        Array entries = borrow(a, cache, "cache", 'e', true, ANY, 2 * heads.keys * heads.size);
        b.cache = entries.data;
        if (entries.rows / c->caches < b.slot_count) refuse(a, "cache", "has the wrong shape");
    }
    if (c->has[EMBED]) b.tokens = borrow_indices(a, tokens, "tokens", b.rows, c->token_limit);
    if (c->has[STORE] || c->has[RECUR])
        b.slots = borrow_indices(a, slots, "slots", b.rows, b.slot_count);
    if (c->caches || c->has[ROTATE] || c->position_limit < INT_MAX)
        b.own = borrow_context(a, own, b.rows, b.slot_count, b.slot_count, c->position_limit);
    b.longest_source = b.slot_count;
    if (weights != Py_None) {
        Array out = borrow(a, weights, "weights", 'f', true, b.rows, ANY);
        b.weights = out.data, b.longest_source = out.columns / c->program.heads.queries;
    }
    /* Without an encoder, the source still says where each beam starts. */
    if (c->has_source || (c->caches && source != Py_None))
        b.source = borrow_context(a, source, b.rows, b.slot_count,
                                  smaller(b.longest_source, b.slot_count), INT_MAX);
    if (c->has[SELECT]) b.query = borrow_query(a, query, b.rows, c->vocabulary);
    b.query.allowed = borrow_masks(a, allowed, c->vocabulary);
    if (c->has[LOAD])
        b.loaded = borrow(a, loaded, "loaded", 'f', false, b.rows, c->widths[LOAD]).data;
    if (saved != Py_None)
        b.saved = borrow(a, saved, "saved", 'f', true, b.rows, c->widths[SAVE]).data;
    if (observed != Py_None) {
        Array out = borrow(a, observed, "observed", 'f', true, b.rows, ANY);
        b.observed = out.data, b.observed_width = out.columns;
        if (b.observed_width < c->observed_width) refuse(a, "observed", "has the wrong shape");
    }
    if (tally != Py_None)
        b.tally = borrow(a, tally, "tally", 'd', true, pool_size(), 2 * c->program.count).data;
    Outcome outcome = OK;
    RUN(arrays, outcome = run_program(kernels, &c->program, &b))
    return finish(a, outcome);
}

static PyObject *to_halves(PyObject *self, PyObject *args) {
    PyObject *values, *out;
    if (!PyArg_ParseTuple(args, "OO", &values, &out)) return NULL;
    Arrays arrays = {0};
    Array from = borrow(&arrays, values, "values", 'f', false, ANY, ANY);
    half *to = borrow(&arrays, out, "out", 'e', true, from.rows, from.columns).data;
    RUN(arrays, kernels->to_half(from.data, to, (size_t)from.rows * from.columns))
    return finish(&arrays, OK);
}

static PyObject *score_all(PyObject *self, PyObject *args) {
    PyObject *states, *table, *logits;
    if (!PyArg_ParseTuple(args, "OOO", &states, &table, &logits)) return NULL;
    Arrays arrays = {0};
    Array x = borrow(&arrays, states, "states", 'f', false, ANY, ANY);
    Array weights = borrow(&arrays, table, "table", 'e', false, ANY, x.columns);
    float *out = borrow(&arrays, logits, "logits", 'f', true, x.rows, weights.rows).data;
    RUN(arrays, score_all_tokens(kernels, x.data, x.rows, x.columns, weights.data, weights.rows, out))
    return finish(&arrays, OK);
}

static PyObject *instruction_sets(PyObject *self, PyObject *unused) {
    PyObject *names = PyList_New(0);
    for (size_t i = 0; names && i < Py_ARRAY_LENGTH(available); i++) {
        if (!available[i]) continue;
        PyObject *name = PyUnicode_FromString(available[i]->name);
        if (!name || PyList_Append(names, name) < 0) Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static PyObject *configure(PyObject *self, PyObject *args) {
    const char *name;
    int threads;
    if (!PyArg_ParseTuple(args, "si", &name, &threads)) return NULL;
    if (threads < 1) return PyErr_Format(PyExc_ValueError, "threads must be at least 1");
    for (size_t i = 0; i < Py_ARRAY_LENGTH(available); i++) {
        if (!available[i] || strcmp(available[i]->name, name) != 0) continue;
        RUN((Arrays){0}, kernels = available[i], threads = pool_resize(threads))
        return PyLong_FromLong(threads);
    }
    return PyErr_Format(PyExc_ValueError, "this processor cannot run the %s kernels", name);
}

static PyObject *threads(PyObject *self, PyObject *unused) { return PyLong_FromLong(pool_size()); }

static PyObject *return_freed_memory(PyObject *self, PyObject *unused) {
#if defined(__GLIBC__)
    malloc_trim(0);
#endif
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"instruction_sets", instruction_sets, METH_NOARGS, NULL},
    {"configure", configure, METH_VARARGS, NULL},
    {"threads", threads, METH_NOARGS, NULL},
    {"packed_size", packed_size, METH_VARARGS, NULL},
    {"pack", pack, METH_VARARGS, NULL},
    {"to_halves", to_halves, METH_VARARGS, NULL},
    {"score_all", score_all, METH_VARARGS, NULL},
    {"compile", compile, METH_VARARGS, NULL},
    {"run", (PyCFunction)(void (*)(void))run, METH_VARARGS | METH_KEYWORDS, NULL},
    {"return_freed_memory", return_freed_memory, METH_NOARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__kernels(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_kernels", .m_methods = methods};
    available[0] = avx512_amx_kernels();
    available[1] = avx512_vnni_kernels();
    available[2] = avx512_kernels();
    available[3] = avx2_kernels();
    available[4] = arm_dot_kernels();
    available[5] = kernels = portable_kernels();
    return PyModule_Create(&module);
}
