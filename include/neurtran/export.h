#ifndef NEURTRAN_EXPORT_H
#define NEURTRAN_EXPORT_H

/// Marks what the shared library exports. Everything else in it is hidden.
#define NEURTRAN_API __attribute__((visibility("default")))

#endif
