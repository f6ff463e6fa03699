package upstream

import "net"

// LocalIP returns the address of this machine on the route to the server.
func (c *Conn) LocalIP() net.IP { return c.link.LocalAddr().(*net.TCPAddr).IP }
