/* The Python face of ngrams.h. Every argument is checked here. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "ngrams.h"

#define MAX_CHARS ((size_t)1 << 30)
#define MAX_ORDER 1000
#define MAX_WORDS (1 << 20)

static PyObject *py_space_out(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *text;
    const char *classes;
    Py_ssize_t class_count;
    if (!PyArg_ParseTuple(args, "Uy#", &text, &classes, &class_count)) return NULL;
    size_t length = PyUnicode_GetLength(text);
    uint32_t *chars = length < MAX_CHARS ? PyMem_New(uint32_t, 4 * length + 1) : NULL;
    if (!chars) return PyErr_NoMemory();
    PyObject *result = NULL;
    if (PyUnicode_AsUCS4(text, chars, length, 0)) {
        uint32_t *out = chars + length;
        size_t written = space_out(chars, length, (const uint8_t *)classes, class_count, out);
        result = PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, out, written);
    }
    PyMem_Free(chars);
    return result;
}

/* Copies a candidate and its references end to end. False with an exception set. */
static bool gather(PyObject *candidate, PyObject **references, size_t reference_count,
                   Buffer *chars, Buffer *bounds, Segment *segment) {
    size_t texts = 1 + reference_count;
    if (!reserve(bounds, (texts + 1) * sizeof(size_t))) return PyErr_NoMemory();
    size_t *ends = bounds->data;
    ends[0] = 0;
    for (size_t i = 0; i < texts; i++) {
        Py_ssize_t length = PyUnicode_GetLength(i ? references[i - 1] : candidate);
        if (length < 0) return false;
        ends[i + 1] = ends[i] + length;
        if (ends[i + 1] >= MAX_CHARS) return PyErr_NoMemory();
    }
    if (!reserve(chars, ends[texts] * sizeof(uint32_t))) return PyErr_NoMemory();
    for (size_t i = 0; i < texts; i++) {
        uint32_t *start = (uint32_t *)chars->data + ends[i];
        if (!PyUnicode_AsUCS4(i ? references[i - 1] : candidate, start, ends[i + 1] - ends[i], 0))
            return false;
    }
    *segment = (Segment){chars->data, ends, texts};
    return true;
}

static bool count_corpus(PyObject *candidates, PyObject *references, PyObject *counts,
                         size_t order, bool by_character, int64_t *pooled, int64_t *pairs) {
    Buffer chars = {0}, bounds = {0}, scratch = {0};
    Py_ssize_t first = 0;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(candidates); i++) {
        Segment segment;
        Py_ssize_t count = PyLong_AsSsize_t(PyList_GET_ITEM(counts, i));
        if (count < 1 || count > PyList_GET_SIZE(references) - first) {
            if (!PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, "a count is out of range");
            break;
        }
        if (!gather(PyList_GET_ITEM(candidates, i), PySequence_Fast_ITEMS(references) + first,
                    count, &chars, &bounds, &segment))
            break;
        if (!count_segment(&segment, order, by_character, &scratch, pooled + i * (1 + order),
                           pairs + first * (2 + order))) {
            PyErr_NoMemory();
            break;
        }
        first += count;
    }
    free(chars.data);
    free(bounds.data);
    free(scratch.data);
    return !PyErr_Occurred();
}

static PyObject *zeroed_rows(size_t rows, size_t width) {
    size_t size = rows * width * sizeof(int64_t);
    PyObject *array = PyByteArray_FromStringAndSize(NULL, size);
    if (array) memset(PyByteArray_AS_STRING(array), 0, size);
    return array;
}

static PyObject *py_count(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *candidates, *references, *counts, *result = NULL;
    int order, by_character;
    if (!PyArg_ParseTuple(args, "O!O!O!ip", &PyList_Type, &candidates, &PyList_Type, &references,
                          &PyList_Type, &counts, &order, &by_character))
        return NULL;
    if (order < 0 || order > MAX_ORDER)
        return PyErr_Format(PyExc_ValueError, "order must be from 0 to %d", MAX_ORDER);
    if (PyList_GET_SIZE(counts) != PyList_GET_SIZE(candidates))
        return PyErr_Format(PyExc_ValueError, "each candidate needs one count");
    PyObject *pooled = zeroed_rows(PyList_GET_SIZE(candidates), 1 + order);
    PyObject *pairs = pooled ? zeroed_rows(PyList_GET_SIZE(references), 2 + order) : NULL;
    if (pairs && count_corpus(candidates, references, counts, order, by_character,
                              (int64_t *)PyByteArray_AS_STRING(pooled),
                              (int64_t *)PyByteArray_AS_STRING(pairs)))
        result = PyTuple_Pack(2, pooled, pairs);
    Py_XDECREF(pooled);
    Py_XDECREF(pairs);
    return result;
}

static bool is_words(const Py_buffer *words) {
    return words->itemsize == sizeof(int32_t) && words->len / words->itemsize < MAX_WORDS &&
           (!words->len || (uintptr_t)words->buf % sizeof(int32_t) == 0);
}

static PyObject *py_count_edits(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer candidate, reference;
    if (!PyArg_ParseTuple(args, "y*y*", &candidate, &reference)) return NULL;
    PyObject *result = NULL;
    if (is_words(&candidate) && is_words(&reference)) {
        int trials;
        PyThreadState *thread = PyEval_SaveThread();
        int edits = count_edits(candidate.buf, candidate.len / sizeof(int32_t), reference.buf,
                                reference.len / sizeof(int32_t), &trials);
        PyEval_RestoreThread(thread);
        result = edits < 0 ? PyErr_NoMemory() : Py_BuildValue("ii", edits, trials);
    } else {
        PyErr_SetString(PyExc_ValueError, "words must be arrays of fewer than 2^20 int32");
    }
    PyBuffer_Release(&candidate);
    PyBuffer_Release(&reference);
    return result;
}

static PyMethodDef methods[] = {
    {"space_out", py_space_out, METH_VARARGS, "See scoring/tokenizers.py."},
    {"count", py_count, METH_VARARGS, "See scoring/ngrams.py."},
    {"count_edits", py_count_edits, METH_VARARGS, "See scoring/shifts.py."},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_ngrams", .m_methods = methods};

PyMODINIT_FUNC PyInit__ngrams(void) { return PyModuleDef_Init(&definition); }
