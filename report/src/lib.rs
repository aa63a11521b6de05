//! Tables and reports made from stored runs.
