/* The Python face of the kernels. Checks every array's type, shape and indices, then lets go of the
 * GIL. _kernels.pyi documents the calls. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "operations.h"
#include "pool.h"

#define ANY (-1)
#define LAYER_NAME "livebeam.Linear"

static const Kernels *available[4], *kernels;

/* The arrays that a call has borrowed. After the first failure, borrowing does nothing. */
typedef struct {
    Py_buffer views[12];
    int count;
    bool failed;
} Arrays;

typedef struct {
    void *data;
    int rows, columns; /* a vector has one row */
} Array;

static void refuse(Arrays *arrays, const char *name, const char *why) {
    if (!arrays->failed) PyErr_Format(PyExc_ValueError, "%s %s", name, why);
    arrays->failed = true;
}

/* `kind` is a struct format letter. `rows` is 0 for a vector; ANY accepts any size. */
static Array borrow(Arrays *arrays, PyObject *object, const char *name, char kind, bool writable,
                    int rows, int columns) {
    Py_buffer *view = &arrays->views[arrays->count];
    int flags = PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | (writable ? PyBUF_WRITABLE : 0);
    if (arrays->failed || (arrays->failed = PyObject_GetBuffer(object, view, flags) < 0))
        return (Array){0};
    arrays->count++;
    bool is_vector = view->ndim == 1;
    if (view->format[0] != kind || view->format[1] || view->ndim < 1 || view->ndim > 2) {
        refuse(arrays, name, "has the wrong type");
        return (Array){0};
    }
    Py_ssize_t has_rows = is_vector ? 0 : view->shape[0], has_columns = view->shape[!is_vector];
    if (has_rows > INT_MAX || has_columns > INT_MAX || (is_vector && rows != 0) ||
        (rows != ANY && has_rows != rows) || (columns != ANY && has_columns != columns) ||
        (!is_vector && has_rows == 0))
        refuse(arrays, name, "has the wrong shape");
    return (Array){view->buf, is_vector ? 1 : (int)has_rows, (int)has_columns};
}

static const float *optional_vector(Arrays *arrays, PyObject *object, const char *name, int size) {
    return object == Py_None ? NULL : borrow(arrays, object, name, 'f', false, 0, size).data;
}

static void check_indices(Arrays *arrays, Array indices, const char *name, int limit) {
    for (int i = 0; i < indices.columns && !arrays->failed; i++) {
        int32_t index = ((const int32_t *)indices.data)[i];
        if (index < 0 || index >= limit) refuse(arrays, name, "holds an index that is out of range");
    }
}

static PyObject *finish(Arrays *arrays, Outcome outcome) {
    while (arrays->count > 0) PyBuffer_Release(&arrays->views[--arrays->count]);
    if (outcome == NO_MEMORY) return PyErr_NoMemory();
    if (outcome == BAD_INDEX) refuse(arrays, "the context", "holds an index that is out of range");
    return arrays->failed ? NULL : Py_NewRef(Py_None);
}

/* Runs a statement without the GIL, unless a check has failed. */
#define RUN(arrays, ...)                                                                           \
    if (!(arrays).failed) {                                                                        \
        Py_BEGIN_ALLOW_THREADS __VA_ARGS__;                                                        \
        Py_END_ALLOW_THREADS                                                                       \
    }

static Norm borrow_norm(Arrays *arrays, PyObject *norm, int width) {
    PyObject *gain, *bias;
    float epsilon;
    int centered;
    if (norm == Py_None || arrays->failed) return (Norm){0};
    if ((arrays->failed = !PyArg_Parse(norm, "(OOfp)", &gain, &bias, &epsilon, &centered)))
        return (Norm){0};
    const float *gains = borrow(arrays, gain, "the norm's gain", 'f', false, 0, width).data;
    return (Norm){gains, optional_vector(arrays, bias, "the norm's bias", width), epsilon, centered};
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

static size_t packed_bytes(size_t outputs, size_t inputs) {
    outputs = padded_outputs(outputs), inputs = (inputs + BLOCK - 1) / BLOCK * BLOCK;
    return outputs * inputs + sizeof(float) * (2 * outputs + inputs);
}

static PyObject *packed_size(PyObject *self, PyObject *args) {
    unsigned outputs, inputs;
    if (!PyArg_ParseTuple(args, "II", &outputs, &inputs)) return NULL;
    return PyLong_FromSize_t(packed_bytes(outputs, inputs));
}

static PyObject *pack(PyObject *self, PyObject *args) {
    PyObject *storage, *weight, *bias, *norm;
    int activation, gated;
    if (!PyArg_ParseTuple(args, "OOOOip", &storage, &weight, &bias, &norm, &activation, &gated))
        return NULL;
    Layer *layer = PyMem_Calloc(1, sizeof(Layer));
    PyObject *capsule = layer ? PyCapsule_New(layer, LAYER_NAME, free_layer) : PyErr_NoMemory();
    if (!capsule) return PyMem_Free(layer), NULL;

    Arrays arrays = {0}, *held = &layer->held;
    Linear *linear = &layer->linear;
    Array weights = borrow(&arrays, weight, "weight", 'f', false, ANY, ANY);
    const float *biases = optional_vector(&arrays, bias, "bias", weights.rows);
    if (weights.columns < 1) refuse(&arrays, "weight", "is empty");
    if (activation < 0 || activation >= ACT_COUNT || (gated && activation == ACT_NONE))
        refuse(&arrays, "activation", "is unknown");
    held->failed = arrays.failed;
    Array room = borrow(held, storage, "storage", 'B', true, 0, ANY);
    if ((size_t)room.columns < packed_bytes(weights.rows, weights.columns) || (uintptr_t)room.data % 4)
        refuse(held, "storage", "is too small or misaligned");
    linear->norm = borrow_norm(held, norm, weights.columns);

    Outcome outcome = OK;
    if (!(arrays.failed = held->failed)) {
        linear->inputs = weights.columns, linear->blocks = (weights.columns + BLOCK - 1) / BLOCK;
        linear->outputs = weights.rows, linear->panels = (weights.rows + PANEL - 1) / PANEL;
        linear->activation = activation, linear->gated = gated;
        linear->sparse = activation == ACT_RELU && !gated && !linear->norm.gain;
        size_t outputs = padded_outputs(linear->outputs);
        linear->weights = room.data;
        linear->scales = (float *)(linear->weights + outputs * linear->blocks * BLOCK);
        linear->bias = linear->scales + outputs;
        linear->balance = linear->bias + outputs;
        memset(linear->bias, 0, sizeof(float) * outputs);
        if (biases) memcpy(linear->bias, biases, sizeof(float) * linear->outputs);
        RUN(arrays, outcome = pack_linear(kernels, linear, weights.data))
    }
    PyObject *done = finish(&arrays, outcome);
    if (!done) return Py_DECREF(capsule), NULL;
    Py_DECREF(done);
    return capsule;
}

static int to_linear(PyObject *capsule, const Linear **linear) {
    return (*linear = PyCapsule_GetPointer(capsule, LAYER_NAME)) != NULL;
}

static Array borrow_input(Arrays *arrays, PyObject *x, const Linear *layer) {
    return borrow(arrays, x, "x", 'f', false, ANY, layer->inputs * (layer->gated ? 2 : 1));
}

static PyObject *linear(PyObject *self, PyObject *args) {
    const Linear *layer;
    PyObject *x, *out;
    int accumulate;
    if (!PyArg_ParseTuple(args, "O&OOp", to_linear, &layer, &x, &out, &accumulate)) return NULL;
    Arrays arrays = {0};
    Array input = borrow_input(&arrays, x, layer);
    float *output = borrow(&arrays, out, "out", 'f', true, input.rows, layer->outputs).data;
    Outcome outcome = OK;
    RUN(arrays, outcome = apply_linear(kernels, layer, input.data, input.rows, output, accumulate))
    return finish(&arrays, outcome);
}

static TokenLists borrow_lists(Arrays *arrays, PyObject *lists, const char *name, int rows,
                               int vocabulary) {
    PyObject *starts, *tokens;
    if (lists == Py_None || arrays->failed) return (TokenLists){0};
    if ((arrays->failed = !PyArg_Parse(lists, "(OO)", &starts, &tokens))) return (TokenLists){0};
    Array bounds = borrow(arrays, starts, name, 'i', false, 0, rows + 1);
    Array ids = borrow(arrays, tokens, name, 'i', false, 0, ANY);
    check_indices(arrays, bounds, name, ids.columns + 1);
    check_indices(arrays, ids, name, vocabulary);
    const int32_t *at = bounds.data;
    for (int row = 0; row < rows && !arrays->failed; row++)
        if (at[row] > at[row + 1]) refuse(arrays, name, "has starts that are out of order");
    return arrays->failed ? (TokenLists){0} : (TokenLists){at, ids.data};
}

static PyObject *best_tokens(PyObject *self, PyObject *args) {
    const Linear *layer;
    PyObject *table, *x, *logits, *excluded, *extra, *tokens, *log_probs, *extra_out, *normalizers;
    if (!PyArg_ParseTuple(args, "O&OOOOOOOOO", to_linear, &layer, &table, &x, &logits, &excluded,
                          &extra, &tokens, &log_probs, &extra_out, &normalizers))
        return NULL;
    Arrays arrays = {0};
    Selection s = {0};
    Array input = borrow_input(&arrays, x, layer);
    const int rows = input.rows;
    s.table = borrow(&arrays, table, "table", 'e', false, layer->outputs, layer->inputs).data;
    Array scratch = borrow(&arrays, logits, "logits", 'f', true, ANY, layer->outputs);
    s.logits = scratch.data, s.logit_rows = scratch.rows;
    s.excluded = borrow_lists(&arrays, excluded, "excluded", rows, layer->outputs);
    s.extra = borrow_lists(&arrays, extra, "extra", rows, layer->outputs);
    Array best = borrow(&arrays, tokens, "tokens", 'i', true, rows, ANY);
    s.tokens = best.data, s.count = best.columns;
    s.log_probs = borrow(&arrays, log_probs, "log_probs", 'f', true, rows, s.count).data;
    int extras = s.extra.starts ? s.extra.starts[rows] : 0;
    s.extra_log_probs = borrow(&arrays, extra_out, "extra_log_probs", 'f', true, 0, extras).data;
    s.normalizers = borrow(&arrays, normalizers, "normalizers", 'f', true, 0, rows).data;
    Outcome outcome = OK;
    RUN(arrays, outcome = select_tokens(kernels, layer, input.data, rows, &s))
    return finish(&arrays, outcome);
}

static PyObject *attend(PyObject *self, PyObject *args) {
    PyObject *x, *cache, *links, *last, *lengths, *positions, *bias, *out;
    Attention a = {0};
    int weights;
    if (!PyArg_ParseTuple(args, "OO(iii)(OOOO)OOp", &x, &cache, &a.heads, &a.key_heads, &a.head_size,
                          &links, &last, &lengths, &positions, &bias, &out, &weights))
        return NULL;
    Arrays arrays = {0};
    Array queries = borrow(&arrays, x, "x", 'f', false, ANY, ANY);
    Array output = borrow(&arrays, out, "out", 'f', true, queries.rows, weights ? ANY : a.heads * a.head_size);
    if (a.heads < 1 || a.key_heads < 1 || a.heads % a.key_heads || a.heads * a.head_size > queries.columns)
        refuse(&arrays, "x", "has the wrong heads");
    a.longest = weights ? output.columns : 0;
    Array entries = borrow(&arrays, cache, "cache", 'e', false, ANY, 2 * a.key_heads * a.head_size);
    a.cache = entries.data, a.slots = entries.rows;
    a.links = borrow(&arrays, links, "links", 'i', false, 0, a.slots).data;
    a.last = borrow(&arrays, last, "last", 'i', false, 0, queries.rows).data;
    a.lengths = borrow(&arrays, lengths, "lengths", 'i', false, 0, queries.rows).data;
    a.positions = borrow(&arrays, positions, "positions", 'i', false, 0, queries.rows).data;
    if (bias != Py_None) {
        Array table = borrow(&arrays, bias, "bias", 'f', false, ANY, a.heads);
        a.bias = table.data, a.reach = (table.rows - 1) / 2;
    }
    Outcome outcome = OK;
    RUN(arrays, outcome = apply_attention(kernels, &a, queries.data, queries.columns, queries.rows, output.data))
    return finish(&arrays, outcome);
}

static PyObject *store(PyObject *self, PyObject *args) {
    PyObject *table, *slots, *x;
    int column;
    if (!PyArg_ParseTuple(args, "OOOi", &table, &slots, &x, &column)) return NULL;
    Arrays arrays = {0};
    Array to = borrow(&arrays, table, "table", 'e', true, ANY, ANY);
    Array from = borrow(&arrays, x, "x", 'f', false, ANY, ANY);
    Array places = borrow(&arrays, slots, "slots", 'i', false, 0, from.rows);
    check_indices(&arrays, places, "slots", to.rows);
    if (column < 0 || column > from.columns - to.columns) refuse(&arrays, "column", "is out of range");
    RUN(arrays, store_rows(kernels, (Store){to.data, to.columns, places.data},
                           (float *)from.data + column, from.columns, from.rows))
    return finish(&arrays, OK);
}

static PyObject *fetch(PyObject *self, PyObject *args) {
    PyObject *table, *slots, *out;
    if (!PyArg_ParseTuple(args, "OOO", &table, &slots, &out)) return NULL;
    Arrays arrays = {0};
    Array from = borrow(&arrays, table, "table", 'e', false, ANY, ANY);
    Array to = borrow(&arrays, out, "out", 'f', true, ANY, from.columns);
    Array places = borrow(&arrays, slots, "slots", 'i', false, 0, to.rows);
    check_indices(&arrays, places, "slots", from.rows);
    const size_t width = from.columns;
    RUN(arrays, for (int row = 0; row < to.rows; row++) {
        const half *entry = (half *)from.data + ((int32_t *)places.data)[row] * width;
        kernels->from_half(entry, (float *)to.data + row * width, from.columns);
    })
    return finish(&arrays, OK);
}

static PyObject *normalize(PyObject *self, PyObject *args) {
    PyObject *settings, *x, *out;
    if (!PyArg_ParseTuple(args, "O!OO", &PyTuple_Type, &settings, &x, &out)) return NULL;
    Arrays arrays = {0};
    Array input = borrow(&arrays, x, "x", 'f', false, ANY, ANY);
    const size_t width = input.columns;
    float *output = borrow(&arrays, out, "out", 'f', true, input.rows, input.columns).data;
    Norm norm = borrow_norm(&arrays, settings, input.columns);
    RUN(arrays, for (int row = 0; row < input.rows; row++)
        kernels->normalize(&norm, (float *)input.data + row * width, output + row * width, input.columns))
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
        kernels = available[i];
        return PyLong_FromLong(pool_resize(threads));
    }
    return PyErr_Format(PyExc_ValueError, "this processor cannot run the %s kernels", name);
}

static PyMethodDef methods[] = {
    {"instruction_sets", instruction_sets, METH_NOARGS, NULL},
    {"configure", configure, METH_VARARGS, NULL},
    {"packed_size", packed_size, METH_VARARGS, NULL},
    {"pack", pack, METH_VARARGS, NULL},
    {"linear", linear, METH_VARARGS, NULL},
    {"best_tokens", best_tokens, METH_VARARGS, NULL},
    {"attend", attend, METH_VARARGS, NULL},
    {"store", store, METH_VARARGS, NULL},
    {"fetch", fetch, METH_VARARGS, NULL},
    {"normalize", normalize, METH_VARARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__kernels(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_kernels", .m_methods = methods};
    available[0] = avx512_kernels();
    available[1] = avx2_kernels();
    available[2] = arm_dot_kernels();
    available[3] = kernels = portable_kernels();
    return PyModule_Create(&module);
}
