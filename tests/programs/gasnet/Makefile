# As a client's own makefile uses a conduit's fragment.
include $(FRAGMENT)

client: client.o
	$(GASNET_LD) $(GASNET_LDFLAGS) -o $@ $< $(GASNET_LIBS)

client.o: $(SOURCE)
	$(GASNET_CXX) $(GASNET_CXXCPPFLAGS) $(GASNET_CXXFLAGS) -Wall -Wextra -Werror -x c++ -c -o $@ $<
