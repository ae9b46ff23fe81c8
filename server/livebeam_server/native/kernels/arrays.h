/* Borrows Python's arrays, and checks their types, shapes and indices. A part of module.c. */

#define ANY (-1)

/* The arrays that a call has borrowed. After the first failure, borrowing does nothing. */
typedef struct {
    Py_buffer views[32];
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
        if (index < 0 || index >= limit)
            refuse(arrays, name, "holds an index that is out of range");
    }
}

static PyObject *finish(Arrays *arrays, Outcome outcome) {
    while (arrays->count > 0) PyBuffer_Release(&arrays->views[--arrays->count]);
    if (outcome == NO_MEMORY) return PyErr_NoMemory();
    if (outcome == BAD_INDEX) refuse(arrays, "the context", "holds an index that is out of range");
    return arrays->failed ? NULL : Py_NewRef(Py_None);
}

static Norm borrow_norm(Arrays *arrays, PyObject *norm, int width) {
    PyObject *gain, *bias;
    float epsilon;
    int centered;
    if (norm == Py_None || arrays->failed) return (Norm){0};
    if ((arrays->failed = !PyArg_Parse(norm, "(OOfp)", &gain, &bias, &epsilon, &centered)))
        return (Norm){0};
    const float *gains = borrow(arrays, gain, "the norm's gain", 'f', false, 0, width).data;
    return (Norm){gains, optional_vector(arrays, bias, "the norm's bias", width), epsilon,
                  centered};
}

/* Gives the layer its mean and outliers, and returns its balance. */
static const float *borrow_fit(Arrays *arrays, PyObject *fit, int inputs, Linear *layer) {
    PyObject *mean, *balance, *outliers;
    if (fit == Py_None || arrays->failed) return NULL;
    if ((arrays->failed = !PyArg_Parse(fit, "(OOO)", &mean, &balance, &outliers))) return NULL;
    layer->mean = borrow(arrays, mean, "mean", 'f', false, 0, inputs).data;
    Array columns = borrow(arrays, outliers, "outliers", 'i', false, 0, ANY);
    check_indices(arrays, columns, "outliers", inputs);
    if (columns.columns % OUTLIERS) refuse(arrays, "outliers", "has the wrong shape");
    layer->outliers = columns.data, layer->outlier_blocks = columns.columns / OUTLIERS;
    return borrow(arrays, balance, "balance", 'f', false, 0, inputs).data;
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

/* Indices [rows] below `limit`. */
static const int32_t *borrow_indices(Arrays *arrays, PyObject *object, const char *name, int rows,
                                     int limit) {
    Array indices = borrow(arrays, object, name, 'i', false, 0, rows);
    check_indices(arrays, indices, name, limit);
    return indices.data;
}

static Masks borrow_masks(Arrays *arrays, PyObject *masks, int vocabulary) {
    PyObject *rows, *bits;
    if (masks == Py_None || arrays->failed) return (Masks){0};
    if ((arrays->failed = !PyArg_Parse(masks, "(OO)", &rows, &bits))) return (Masks){0};
    Array made = borrow(arrays, bits, "allowed", 'B', false, ANY, (vocabulary + 7) / 8);
    return (Masks){made.rows, made.columns,
                   borrow(arrays, rows, "allowed", 'i', false, 0, made.rows).data, made.data};
}

static Context borrow_context(Arrays *arrays, PyObject *context, int rows, int slots, int longest,
                              int position_limit) {
    PyObject *links, *last, *lengths, *positions;
    if (arrays->failed ||
        (arrays->failed = !PyArg_Parse(context, "(OOOO)", &links, &last, &lengths, &positions)))
        return (Context){0};
    Context made = {borrow(arrays, links, "links", 'i', false, 0, slots).data};
    made.last = borrow_indices(arrays, last, "last", rows, slots);
    made.lengths = borrow_indices(arrays, lengths, "lengths", rows, longest + 1);
    made.positions = borrow_indices(arrays, positions, "positions", rows, position_limit);
    for (int row = 0; row < rows && !arrays->failed; row++)
        if (made.lengths[row] == 0)
            refuse(arrays, "lengths", "holds an index that is out of range");
    return made;
}

static Query borrow_query(Arrays *arrays, PyObject *query, int rows, int vocabulary) {
    PyObject *counts, *excluded, *extra, *tokens, *log_probs, *extra_out, *normalizers;
    if (arrays->failed ||
        (arrays->failed = !PyArg_Parse(query, "(OOOOOOO)", &counts, &excluded, &extra, &tokens,
                                       &log_probs, &extra_out, &normalizers)))
        return (Query){0};
    Array best = borrow(arrays, tokens, "tokens", 'i', true, rows, ANY);
    Query made = {best.columns, .tokens = best.data};
    if (counts != Py_None) made.counts = borrow_indices(arrays, counts, "counts", rows, INT_MAX);
    made.excluded = borrow_lists(arrays, excluded, "excluded", rows, vocabulary);
    made.extra = borrow_lists(arrays, extra, "extra", rows, vocabulary);
    made.log_probs = borrow(arrays, log_probs, "log_probs", 'f', true, rows, made.count).data;
    const int extras = made.extra.starts ? made.extra.starts[rows] : 0;
    made.extra_log_probs = borrow(arrays, extra_out, "extra_log_probs", 'f', true, 0, extras).data;
    made.normalizers = borrow(arrays, normalizers, "normalizers", 'f', true, 0, rows).data;
    return made;
}
