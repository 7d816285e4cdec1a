/* The one module that links MPI. It hands the extension a link to a communicator's ranks. */
#include <Python.h>

#include "mpi/link.h"

static PyObject *open_link(PyObject *module, PyObject *handle) {
    (void)module;
    const long communicator = PyLong_AsLong(handle);
    if (PyErr_Occurred()) {
        return NULL;
    }
    lwi_link *link = NULL;
    PyThreadState *released = PyEval_SaveThread();
    const char *problem = lwi_open_link((int)communicator, &link);
    PyEval_RestoreThread(released);
    return problem != NULL ? PyErr_Format(PyExc_ValueError, "comm: %s", problem)
                           : PyCapsule_New(link, "lanewise.link", NULL);
}

static PyMethodDef methods[] = {
    {"open_link", open_link, METH_O, "Return a link for _mpi_open, given a Fortran handle."}, {0}};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "lanewise._mpi_link",
                                        .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__mpi_link(void) {
    return PyModule_Create(&definition);
}
