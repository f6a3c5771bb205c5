"""The kinds of tool, and the toolbox that holds them. Recording their runs is the runtime's."""
